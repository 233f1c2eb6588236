"""What the explain layer returns."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from orbifield.learning.data.targets import Target
from orbifield.structures import Structures


@dataclass(repr=False)
class Explanation:
    """Why a model says what it does about one structure.

    Sites that are alike are explained once, under the number of the first of them. A blank
    prediction has no contributions and no analogues; its `note` says why it is blank. A model of
    formulas is explained by elements, and has no sites or neighbours.

    Attributes
    ----------
    structure : Structures
        A batch of one.
    target : Target
    model : str
        A bundled model's name, or else the recipe's.
    caveat : str
        What must be said with a bundled model's numbers; otherwise empty.
    predictions : DataFrame
        The structure's rows of `Model.predict`: one, or one a site, for its main element.
    baseline : float, or for classes a dict of each one's probability
        What the model predicts when it is told nothing about the structure.
    contributions : DataFrame
        [site, element,] group, contribution; largest first. They add up to the prediction minus
        the baseline, in the target's units or in the probability of the predicted class.
    sites : DataFrame
        site, element, like; a row for each site. `like` is the site that it is explained under.
    neighbours : DataFrame
        site, element, neighbour, neighbour_element, distance (Å), weight; a row for each Voronoi
        face, nearest first. The weight is the face's solid angle over the site's largest.
    analogues : DataFrame or None
        id, formula, [site, element,] value, distance: the nearest training rows, nearest first. For
        a site target, `for_site` says which of this structure's sites each one resembles. None if
        the model holds no training rows.
    ofm : DataFrame
        The structure's 32 × 32 orbital-field matrix (Eq. 2, in 1/Å), labelled by slot. Rows are
        the centre's, and columns the neighbour's.
    site_values : Series or None
        For a site target, each site's prediction: a number or a class, and missing where blank.
    rules : DataFrame or None
        For `ofm-tree`: [site, element,] rule; the rules that each row meets, from the root down.
    """

    structure: Structures
    target: Target
    model: str
    caveat: str
    predictions: pd.DataFrame
    baseline: float | dict[str, float]
    contributions: pd.DataFrame
    sites: pd.DataFrame
    neighbours: pd.DataFrame
    analogues: pd.DataFrame | None
    site_values: pd.Series | None
    rules: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"<Explanation of {self.target.label} for {self.structure.ids[0]}>"

    @property
    def by_elements(self) -> bool:
        """Whether the model read only the formula."""
        return self.sites.empty

    @cached_property
    def ofm(self) -> pd.DataFrame:
        # Only on demand, since it imports scikit-learn.
        from orbifield.descriptors.voronoi.orbital_field import OrbitalFieldMatrix

        ofm = OrbitalFieldMatrix()
        return pd.DataFrame(
            ofm.transform(self.structure).reshape(len(ofm.slots), -1),
            pd.Index(ofm.slots, name="centre"),
            pd.Index(ofm.slots, name="neighbour"),
        )

    def span(self, site: int = 0) -> tuple[float, float]:
        """The baseline and the prediction that a row's contributions lead from and to."""
        row = self.predictions.iloc[site]
        if isinstance(self.baseline, dict):
            return self.baseline[row["prediction"]], float(row["confidence"])
        return self.baseline, float(row["prediction"])
