"""Walker against walker, for the jam and for both rules of the lead: the design's figures beside ours."""

import gymnasium

from mainspring_env import MainspringView

MATCHES = 150
NO_VISE = "....../I....C/......"


def walkers(seed: int = 0, **rules: str) -> list[MainspringView]:
    """The last view of each match. The first walker is Ivory in the even ones."""
    envs = [gymnasium.make("mainspring_env:Mainspring-v0", opponent="walker", seat=seat, **rules) for seat in range(2)]
    solution = envs[0].unwrapped.game.solve()
    windings = solution.rung("walker").argmax(axis=1)
    endings = []
    for number in range(MATCHES):
        env = envs[number % 2]
        (observation, _), over = env.reset(seed=seed * MATCHES + number), False
        while not over:
            observation, _, over, _, _ = env.step(windings[solution.locate(observation[None])[0]])
        endings.append(env.unwrapped.view())
    return endings


def jam(endings: list[MainspringView]) -> str:
    worn = [view for view in endings if view.wind == 12 and view.couriers[0][0] != "f" and view.couriers[1][0] != "a"]
    shoving = [view for view in worn if [step.event for step in view.march] == ["shove"] * 6]
    squares = sorted({" and ".join(view.couriers) for view in worn})
    return f"{len(worn)} of {MATCHES} wear out, {len(shoving)} after six shoves, on {', '.join(squares)}"


def split(endings: list[MainspringView]) -> str:
    first = sum(view.winner == number % 2 for number, view in enumerate(endings))
    ivory = sum(view.winner == 0 for view in endings)
    return f"{first}–{MATCHES - first}; Ivory wins {ivory} and Coral {MATCHES - ivory}"


def claims() -> list[tuple[str, str, str]]:
    """Each claim's name, the design's figure and ours."""
    drawn = walkers()
    replayed = "the same" if walkers() == drawn != walkers(seed=1) else "other"
    return [
        ("The jam", "150 of 150 wear out, after six shoves, in the middle lane", jam(drawn)),
        ("The jam with no vise", "not tried", jam(walkers(floor=NO_VISE))),
        ("An alternating lead", "75–75; one seat wins every match", split(walkers(lead="alternating"))),
        ("A drawn lead", "the seat does not decide", split(drawn)),
        ("A seed played again", "the same matches", f"{replayed} matches"),
    ]


if __name__ == "__main__":
    for name, design, ours in claims():
        print(f"{name}\n  design: {design}\n  ours:   {ours}")
