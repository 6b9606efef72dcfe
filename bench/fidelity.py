"""Score the default model on the real tables, as means over seeds."""

import argparse

import pandas as pd

import mdcrbm
import questions
import scoring
import tables

PARTS = ["samples", "conditional", "questions", "noise"]


class Benchmark:
    """One table, with a method for each of the `PARTS`."""

    def __init__(self, name: str) -> None:
        self.train, self.test, self.group = tables.load(name)
        self.modelled = self.train.drop(columns=self.group or [])
        self.rival_losses: dict[str, float] = {}

    def floors(self) -> dict[str, float]:
        detection = scoring.detection(self.test, self.train, self.group)
        real = scoring.floors(self.train, self.test, self.group)
        return {"flaws": 0.5, "detection": detection, **real}

    def samples(self, model: mdcrbm.RBM, seed: int) -> dict[str, float]:
        train, test, group, target = self.train, self.test, self.group, self.train.columns[0]
        drawn, more = (model.sample(n, seed=seed) for n in (len(train), scoring.ROWS_FOR_FLAWS))
        stated = model.predict_proba(test, target, unseen="missing")
        return {
            "flaws": scoring.flaws(train, test, more, group),
            "detection": scoring.detection(test, drawn, group),
            **scoring.score(train, test, drawn, group),
            "log-loss": scoring.log_loss(test, target, stated),
        }

    def conditional(self, model: mdcrbm.RBM, seed: int) -> dict[str, float]:
        """The given values are redrawn from the training rows."""
        rows = self.modelled.sample(frac=1, replace=True, random_state=seed, ignore_index=True)
        cases = {"two columns": list(rows.columns[:2]), "the origin": ["origin"]}
        return {
            f"detection, given {case}": scoring.detection(
                self.test, model.sample(given=rows[names], seed=seed), self.group
            )
            for case, names in cases.items()
            if names[0] in rows
        }

    def questions(self, model: mdcrbm.RBM, seed: int) -> dict[str, float]:
        test, own = questions.asked_rows(self.test), model.sample(questions.OWN_ROWS, seed=seed)
        rows = []
        for question in questions.choose(self.modelled):
            if (key := str(question)) not in self.rival_losses:
                self.rival_losses[key] = questions.rival_loss(
                    self.train, test, self.group, question
                )
            row = questions.answer(model, test, own, question)
            rows.append({"excess": row.pop("log-loss") - self.rival_losses[key], **row})
        summary = pd.DataFrame(rows).agg(["mean", "max"]).unstack()
        return {f"questions, {name}, {how}": value for (name, how), value in summary.items()}

    def noise(self, model: mdcrbm.RBM, seed: int) -> dict[str, float]:
        """What the sampling noise of so many training rows gives away by itself."""
        test, group = self.test, self.group
        seen, unseen = model.sample(len(self.train), seed=100), model.sample(len(test), seed=101)
        refitted = mdcrbm.RBM(seed=seed).fit(seen).sample(len(test), seed=seed)
        redrawn = self.modelled.sample(len(test), replace=True, random_state=seed)
        return {
            "detection, of a known truth": scoring.detection(unseen, refitted),
            "detection, of one redrawn column": max(
                scoring.detection(test.filter([name, group]), redrawn, group) for name in redrawn
            ),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables.NAMES, default=tables.NAMES)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    results = {}
    for name in arguments.tables:
        benchmark, runs = Benchmark(name), []
        for seed in range(arguments.seeds):
            model = mdcrbm.RBM(seed=seed).fit(benchmark.train, group=benchmark.group)
            parts = (getattr(benchmark, part)(model, seed) for part in arguments.parts)
            runs.append({measure: value for part in parts for measure, value in part.items()})
        results[name, "mdcrbm"] = pd.DataFrame(runs).mean()
        if "samples" in arguments.parts:
            results[name, "floor"] = pd.Series(benchmark.floors())
    print(pd.concat(results, axis=1).round(4).to_string(na_rep=""))


if __name__ == "__main__":
    main()
