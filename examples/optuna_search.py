"""A search for an algorithm's settings with Optuna, which stops the trials that fall behind.

python examples/optuna_search.py --game sorts-small --algorithm mmd --trials 20 --moves 2M
"""

import argparse
from tempfile import TemporaryDirectory

import optuna

import training

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--game", default="sorts-small")
parser.add_argument("--algorithm", default="magnet", help="one that has `learning_rate` and `entropy`")
parser.add_argument("--trials", type=int, default=20)
parser.add_argument("--moves", default="2M", help="in each trial")
args = parser.parse_args()


def objective(trial):
    """Train with the trial's settings, and return the last agent's exploitability."""
    rate = trial.suggest_float("rate", 1e-4, 3e-2, log=True)
    entropy = trial.suggest_float("entropy", 0.01, 1, log=True)
    grades = []

    def watch(row):
        """Report a logged row's grade to Optuna. Returning False stops the run."""
        grades.append(row["exploitability"] if "exploitability" in row else row["high"])
        trial.report(grades[-1], len(grades))
        return not trial.should_prune()

    settings = {"learning_rate": (rate, rate / 5), "entropy": (entropy, entropy / 10), "seed": 100 + trial.number}
    settings |= {"algorithm": args.algorithm, "moves": args.moves, "gradings": 4}
    with TemporaryDirectory() as folder:
        training.train(args.game, folder, callback=watch, progress=False, report=False, **settings)
        if not training.runs.read_run(folder).finished:
            raise optuna.TrialPruned
    return grades[-1]


study = optuna.create_study(
    sampler=optuna.samplers.TPESampler(seed=0), pruner=optuna.pruners.MedianPruner(n_startup_trials=2)
)
study.optimize(objective, n_trials=args.trials)
print(f"The least exploitability was {study.best_value:.4f}, with {study.best_params}")
