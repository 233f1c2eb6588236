"""Broyles et al. (2024), "Structure-Driven Prediction of Magnetic Order in Uranium Compounds"."""

from functools import partial

import numpy as np
import pandas as pd
import plotly.express as px
from common import Study, titled
from scipy.spatial import KDTree
from scipy.stats import kruskal
from uranium_experiments import PAPERS, VARIANTS, describe, forest_on, tuned_on

import orbifield as of
from orbifield.report import figures

ORDERS = ["AFM", "FM", "PM"]
TEST_SIZE = 0.3
SPLITS = {"random": None, "by prototype": "prototype"}


def model_labelled(structures):
    count = (structures.info["labelled_by"] == "model").sum()
    return f"{count} of {len(structures)}"


def percent(share, spread=None):
    return f"{100 * share:.1f}" + ("" if spread is None else f" ± {100 * spread:.1f}")


def medians(study, labelled, table):
    cell, overlaps = table["cell"], table["overlaps"]
    values = pd.DataFrame(
        {
            "atoms in the cell": cell[1],
            "volume (Å³)": cell[2],
            "density (g/cm³)": cell[3],
            "U overlap": overlaps[0],
            "transition-metal overlap": overlaps.iloc[:, 1:].sum(axis=1),
        }
    )
    by_order = values.groupby(labelled.info["order"])
    summary = pd.concat(
        [by_order.median().T.add_prefix("median, "), by_order.mean().T.add_prefix("mean, ")], axis=1
    ).round(1)
    summary["p (Kruskal-Wallis)"] = [
        f"{kruskal(*(rows[name] for _, rows in by_order)).pvalue:.1g}" for name in values
    ]
    long = (
        values.assign(order=labelled.info["order"])
        .melt("order")
        .sort_values("order", kind="stable")
    )
    boxes = [
        titled(px.box(rows, "order", "value", color="order"), name)
        for name, rows in long.groupby("variable", sort=False)
        if "overlap" not in name
    ]
    means = by_order[list(values.columns[3:])].mean()
    bars = px.bar(means, barmode="group", labels={"index": "order", "variable": ""})
    study.add(
        "Fig. 2: the descriptor by magnetic order",
        f"{model_labelled(labelled)} labels are model-labelled, and all of PM. The paper finds "
        "like cells in all classes, and a mean U overlap above the metals' in AFM alone.",
        summary.reset_index(names="quantity"),
        *(box.update_layout(showlegend=False, yaxis_title=box.layout.title.text) for box in boxes),
        titled(bars, "Mean overlaps").update_layout(yaxis_title="summed SOAP entries"),
    )


def accuracies(study, labelled, table, evaluate):
    many, few = (20, 5) if study.quick else (10_000, 500)
    ternaries = labelled[(table["fractions"] > 0).sum(axis=1).to_numpy() == 3]
    by_people = labelled[labelled.info["labelled_by"] == "people"]
    rows, headline = [], {}
    for name, structures, split, recipe, n_splits, paper in [
        ("all", labelled, "random", "soap-forest", many, "60.2 ± 3.8"),
        ("all", labelled, "random", "ofm-forest", few, ""),
        ("all", labelled, "by prototype", "soap-forest", few, ""),
        ("all", labelled, "by prototype", "ofm-forest", few, ""),
        ("ternaries", ternaries, "random", "soap-forest", many, "63.2 ± 4.2"),
        ("ternaries", ternaries, "by prototype", "soap-forest", few, ""),
        ("labelled by people", by_people, "random", "soap-forest", few, ""),
        ("labelled by people", by_people, "random", "ofm-forest", few, ""),
        ("labelled by people", by_people, "by prototype", "soap-forest", few, ""),
        ("labelled by people", by_people, "by prototype", "ofm-forest", few, ""),
    ]:
        result = evaluate(structures, "order", recipe, splits=n_splits, group_by=SPLITS[split])
        scores = result.scores.iloc[0]
        rows.append(
            {
                "compounds": name,
                "model-labelled": model_labelled(structures),
                "splits": f"{n_splits:,} {split}",
                "recipe": recipe,
                "accuracy": percent(scores.accuracy, scores.accuracy_std),
                "paper": paper,
                "majority": percent(scores.baseline_accuracy),
                "macro F1": percent(scores.macro_f1),
            }
            | {o: percent(scores[f"accuracy_{o}"]) for o in result.dataset.target.classes}
        )
        if paper:
            headline[name] = result
    study.add(
        "Accuracy",
        "In percent, with the standard deviation over splits that each hold out 30%. The last "
        "columns are by true class; the paper's one split has AFM 70.8, FM 56.8 and PM 65.2.",
        pd.DataFrame(rows).fillna(""),
    )
    return headline


def validation(study, headline):
    plots = []
    for name, result in headline.items():
        labels = f"{name}, {model_labelled(result.dataset.structures)} model-labelled"
        plots += [
            titled(figures.confusion(result), f"Confusion: {labels}"),
            titled(figures.accuracy_histogram(result), f"Accuracy: {labels}"),
        ]
    study.add("Fig. 3a, b, e, f: the paper's forest over random splits", *plots)
    plane = of.data_map(headline["all"])
    places, orders = plane[["x", "y"]].to_numpy(), plane.value.to_numpy()
    nearest = KDTree(places).query(places, 6)[1][:, 1:]
    alike = (orders[nearest] == orders[:, None]).mean()
    chance = (plane.value.value_counts(normalize=True) ** 2).sum()
    study.add(
        "Fig. 3c: t-SNE",
        f"Of each compound's five nearest on the map, {alike:.0%} share its order "
        f"(partly model-labelled), against {chance:.0%} by chance.",
        figures.data_map(plane),
    )


def predictions(study, labelled):
    unlabelled = study.sample("uranium_unlabelled", 100)
    model = of.train(labelled, "order", "soap-forest", n_jobs=study.jobs)
    table = model.predict(unlabelled, n_jobs=study.jobs)
    table.to_csv(study.output / "uranium_predictions.csv", index=False)
    by_order = table.groupby("prediction")
    means = by_order[["confidence", "next_best"]].mean().rename(columns={"next_best": "next best"})
    means["difference"] = means["confidence"] - means["next best"]
    bars = px.bar(means, barmode="group", labels={"variable": ""})
    summary = pd.DataFrame(
        {
            "compounds": by_order.size(),
            "share": (by_order.size() / len(table)).map(percent),
            "paper's share": pd.Series([185, 46, 136], ORDERS).div(367).map(percent),
            **means.map(percent),
            "with a warning": by_order.note.agg(lambda notes: (notes != "").sum()),
        }
    )
    study.add(
        "Fig. 3d: predictions for the unlabelled compounds",
        f"From a forest whose labels are partly model-labelled ({model_labelled(labelled)}). In "
        "percent; the paper's confidences are near 50 (FM: 46), and its next best just above 30. "
        "Ours are calibrated on held-out rows. A warning marks an element or a kind of structure "
        "that training never saw. Every prediction is in uranium_predictions.csv.",
        summary.reset_index(names="predicted"),
        titled(bars, "Mean confidence").update_yaxes(tickformat=".0%", title="probability"),
        figures.confidence(table),
    )
    study.add(
        "Table 1: agreement with the Materials Project",
        "The percentage of each prediction that its DFT ordering matches. Comparison 1 reads FiM "
        "as AFM and NM as PM; comparison 2 sets FM and FiM against the rest. Chance is what any "
        "compounds would score. These data hold almost no non-magnetic entries, so the PM rows "
        "cannot be compared with the paper's.",
        agreement(table.prediction, pd.Series(unlabelled.info["mp_ordering"])),
    )


def agreement(predicted, ordering):
    predicted, ordering = predicted[ordering.notna()], ordering.dropna()
    rows = []
    for comparison, ours, theirs, paper in [
        (1, ["AFM"], ["AFM", "FiM"], 14.6),
        (1, ["FM"], ["FM"], 69.6),
        (1, ["PM"], ["NM"], 25.7),
        (2, ["FM"], ["FM", "FiM"], 89.1),
        (2, ["AFM", "PM"], ["AFM", "NM"], 18.7),
    ]:
        chosen, matches = predicted.isin(ours), ordering.isin(theirs)
        rows.append(
            {
                "comparison": comparison,
                "predicted": " or ".join(ours),
                "DFT": " or ".join(theirs),
                "compounds": chosen.sum(),
                "agreement": percent(matches[chosen].mean()),
                "chance": percent(matches.mean()),
                "paper": paper,
            }
        )
    return pd.DataFrame(rows)


def future_work(study, labelled, table, evaluate):
    n_splits, n_tuned, n_trials = (5, 2, 3) if study.quick else (500, 100, 40)
    forests = [forest_on("the paper's forest", table[PAPERS])]
    forests += [forest_on(name, table[blocks]) for name, blocks in VARIANTS.items()]
    tuned = tuned_on(f"Optuna, {n_trials} trials", table, n_trials)
    rows = {}
    for split, group_by in SPLITS.items():
        # One seed draws the same splits each time, so the tuned forest's are the first of the rest.
        run = partial(evaluate, labelled, "order", group_by=group_by)
        held_out = run(forests, splits=n_splits).held_out + run(tuned, splits=n_tuned).held_out
        for tested in held_out:
            gains = tested.by_split - held_out[0].by_split[: len(tested.by_split)]
            row = rows.setdefault(tested.recipe, {"forest": tested.recipe, "splits": len(gains)})
            row[split] = percent(tested.by_split.mean())
            row[f"gain, {split}"] = (
                "" if tested is held_out[0] else percent(gains.mean(), standard_error(gains))
            )
    study.add(
        "The paper's future work",
        f"Accuracy in percent; {model_labelled(labelled)} labels are model-labelled. A gain is "
        "over the paper's forest on the same splits. Its standard error allows for splits that "
        "share their compounds (Nadeau and Bengio), so more splits would not shrink it.",
        pd.DataFrame(rows.values()),
    )


def standard_error(gains):
    return gains.std(ddof=1) * np.sqrt(1 / len(gains) + TEST_SIZE / (1 - TEST_SIZE))


def main():
    names = ["uranium_order", "uranium_unlabelled"]
    study = Study("Magnetic order of uranium compounds", "Broyles et al. (2024)", names)
    labelled = study.sample("uranium_order", 70)
    table = describe(labelled, study.jobs)
    evaluate = partial(of.evaluate, test_size=TEST_SIZE, n_jobs=study.jobs)
    medians(study, labelled, table)
    validation(study, accuracies(study, labelled, table, evaluate))
    predictions(study, labelled)
    future_work(study, labelled, table, evaluate)
    study.write("uranium_order.html")


if __name__ == "__main__":
    main()
