"""The six lessons of Mainspring, on the standard floor. The learner is Ivory."""

from duel_core.display.guide import Lesson
from mainspring_env.rules import CORAL, GEARS, IVORY
from mainspring_env.view import MainspringView

LESSONS = (
    Lesson(
        title="The winding",
        text="Mainspring is a race between two clockwork couriers. You are Ivory, the I on a2. Your bench, where you "
        "must get to, is the whole of column f. Your rival is Coral, the C on f2, whose bench is column a. The # on "
        "c2 is a vise, and nobody can pass through it.\n\n"
        "Each round is called a wind. In it, both of you secretly wind three gears, and each gear is one step: up, "
        "down, left or right. Go round the vise: wind 'up right right'.",
        view=MainspringView(("a2", "f2"), 1, IVORY, None),
        reply="down left left",
        accepted=("up right right",),
        reminder="Go up first and then along the top row: wind 'up right right'.",
        moral="That was the march: six steps, the two of you taking turns, and it brought you to c3. Once the gears "
        "are wound, nobody can change them.",
    ),
    Lesson(
        title="The march home",
        text="Before each wind a coin is tossed for the lead, and whoever leads steps first. This time Coral leads, "
        "from d1, three steps from its bench. But you are on d3, only two steps from yours, and the first to arrive "
        "delivers and wins.\n\n"
        "You must always wind three gears, so wind 'right right down'.",
        view=MainspringView(("d3", "d1"), 3, CORAL, None),
        reply="left left left",
        accepted=("right right down", *(f"right right {gear}" for gear in GEARS if gear != "down")),
        reminder="Only two steps right get you there in time: wind 'right right down'.",
        moral="You won the moment that you reached f3. Your third gear never ran, and neither did Coral's. Any square "
        "of your bench will do.",
    ),
    Lesson(
        title="The burning wall and the vise",
        text="You are on c3, with the wall above you and the vise on c2 below. Coral is on f2. A gear that runs into "
        "a wall or a vise burns: it is used up, and you stay where you are.\n\n"
        "Burn one gear on each, just this once, and then step to d3: wind 'up down right'.",
        view=MainspringView(("c3", "f2"), 2, IVORY, None),
        reply="down left left",
        accepted=("up down right", "down up right"),
        reminder="Burn one gear on the wall and one on the vise, and then step right: wind 'up down right'.",
        moral="Two burnt gears left you one step for the whole wind, while Coral took three. So check your path "
        "before you wind it.",
    ),
    Lesson(
        title="The shove",
        text="You are on b3, and Coral is in your way on c3. Step into your rival and you shove it: it moves one "
        "square on, and you take its place. You lead, so you shove first.\n\n"
        "Push along the top row: wind 'right right right'.",
        view=MainspringView(("b3", "c3"), 2, IVORY, None),
        reply="left down down",
        accepted=("right right right",),
        reminder="Keep pushing toward your bench: wind 'right right right'.",
        moral="You shoved Coral, it shoved you back, and you shoved it again and got through to d3. A shove needs a "
        "free square behind the rival. If a wall or a vise is there, your gear burns.",
    ),
    Lesson(
        title="The gift shove",
        text="A courier delivers however it arrives on its bench, even by a shove. You are on c1, and Coral is on b1, "
        "next to its bench. If you stepped left now, you would shove Coral onto a1 and give it the game.\n\n"
        "For this lesson Coral has wound badly, and will wander off. Leave it alone and run for home: wind "
        "'right right right'.",
        view=MainspringView(("c1", "b1"), 3, IVORY, None),
        reply="up up right",
        accepted=("right right right",),
        reminder="Your bench is three steps away: wind 'right right right'.",
        moral="You delivered on f1, and gave nothing away. Before you wind a shove, look where your rival would land.",
    ),
    Lesson(
        title="A whole floor",
        text="Now play a whole game, in which you will not know Coral's gears until they run. Your rival is drifter, "
        "who heads for its bench but often strays.\n\n"
        "One last rule. If nobody has delivered after twelve winds, the springs wear out, and the courier fewer "
        "columns from its bench wins. On equal columns, whoever did not lead the last march wins.",
        rival="drifter",
        moral="That is all of Mainspring.",
    ),
)
