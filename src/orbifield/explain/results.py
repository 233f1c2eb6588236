"""What the explain layer returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from orbifield._progress import tracking
from orbifield.errors import OrbifieldError
from orbifield.explain.reasons import wording
from orbifield.explain.reasons.inquiry import Inquiry
from orbifield.learning.data.inputs import name_inputs
from orbifield.learning.data.targets import Target
from orbifield.learning.flags import Flags
from orbifield.learning.model.answer import P_STRUCTURE, STRUCTURE
from orbifield.properties.summary import name_assumed
from orbifield.structures import Structures
from orbifield.structures.elements import SYMBOLS
from orbifield.structures.symmetry import name_sites


@dataclass(repr=False)
class Explanation:
    """Why a model says what it does about one structure.

    Sites that are alike are explained once, under the number of the first of them. A blank
    prediction has no contributions and no analogues; its `note` says why it is blank. A model of
    formulas is explained by elements, and has no sites, neighbours or bonds.

    `summary`, `bonds`, `atoms`, `lengths`, `differences` and `what_if` are worked out when first
    read. A model that did no better than guessing has none of them to give.

    Attributes
    ----------
    summary : str
        The main reasons in plain words. For a site target, of the site that stands out.
    bonds : DataFrame
        [site, element,] centre, neighbour, orbitals, count, length, shortest, longest,
        contribution, confirmed; a row for each kind of bond, largest first. One centre has `count`
        such atoms within `longest` Å, at a plain mean `length`. A term is `confirmed` if replacing
        the neighbour bears it out; do not read the others. Subshells are those of neutral atoms.
    atoms : DataFrame
        [site, element,] term, contribution, confirmed: what belongs to no bond. With `bonds`, they
        add up to the prediction minus the baseline.
    references : list of str
        The elements that stood in for the structure's own, and that `bonds` compare with.
    lengths : DataFrame
        [site, element,] quantity, value (Å), slope (for each Å), fit, trend; the length that the
        prediction most likely follows comes first. `fit` and `trend` are the shares of variance
        that it explains, of the predictions for shaken copies and of the training labels.
    differences : DataFrame
        [site, element,] against, their_value, their_source, quantity, unit, here, there: the
        quantities in which it differs most from what it is compared with. `their_source` says
        whether `their_value` is a training label or a prediction.
    what_if : DataFrame
        [site, element,] change, volume, prediction, step: for other volumes (relative; otherwise
        NaN), and with each element replaced by its likest ones.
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
    inquiry: Inquiry
    flags: Flags  # of the model's rows, behind the notes
    rules: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return f"<Explanation of {self.target.label} for {self.structure.ids[0]}>"

    @property
    def by_elements(self) -> bool:
        """Whether the model read only the formula."""
        return self.sites.empty

    @property
    def assumption(self) -> str:
        """For a formula, a line on the structure that is explained; otherwise empty."""
        if STRUCTURE.name not in self.inquiry.rows or self.inquiry.rows.empty:
            return ""
        row = self.inquiry.rows.iloc[0]
        return name_assumed(row[STRUCTURE.name], row[P_STRUCTURE.name])

    @property
    def at_inputs(self) -> str:
        """The end of its name, which tells explanations of one structure apart."""
        return name_inputs(self.inquiry.model.inputs, self.predictions.iloc[0])

    @property
    def bonds(self) -> pd.DataFrame:
        return self.inquiry.bonds

    @property
    def atoms(self) -> pd.DataFrame:
        if self.by_elements:
            return self.contributions.rename(columns={"group": "term"})
        return self.inquiry.atoms

    @property
    def references(self) -> list[str]:
        return [SYMBOLS[number] for number in self.inquiry.split[1]]

    @property
    def lengths(self) -> pd.DataFrame:
        return self.inquiry.lengths

    @property
    def differences(self) -> pd.DataFrame:
        return self.inquiry.differences

    @property
    def what_if(self) -> pd.DataFrame:
        return self.inquiry.what_if

    @cached_property
    def summary(self) -> str:
        if self.inquiry.rows.empty:
            return f"{self.predictions.formula[0]}: {self.predictions.note[0]}."
        if not self.target.per_site:
            return self.summary_of(0)
        row, opening = wording.standing_out(self.inquiry)
        return opening + self.summary_of(self.inquiry.sites[row])

    def summary_of(self, site: int) -> str:
        """The main reasons for one site's prediction, in plain words."""
        site = self.row_of(site)
        name = self.site_names[site] if self.target.per_site else self.predictions.formula[0]
        name += self.at_inputs
        if site not in self.inquiry.sites:
            return f"{name}: {self.predictions.note[site]}."
        row = self.inquiry.sites.tolist().index(site)
        return wording.summarise_row(self.inquiry, row, name, self.contributions)

    def find_site(self, name: str | None = None) -> int:
        """A site by its number, CIF label or Wyckoff position; or else the one that stands out."""
        if name is None:
            has_rows = self.target.per_site and len(self.inquiry.rows)
            return int(self.inquiry.sites[wording.standing_out(self.inquiry)[0]]) if has_rows else 0
        if not self.target.per_site:
            raise OrbifieldError(f"{self.model} predicts for whole structures, and not for sites")
        columns = (self.sites.site.astype(str), *(self._names[key] for key in ("label", "wyckoff")))
        kinds = {
            self.row_of(int(site)) for each in columns for site in np.flatnonzero(each == name)
        }
        if len(kinds) != 1:
            listed = "; ".join(
                self.site_names[site] for site in sorted(kinds or set(self.sites.like))[:20]
            )
            problem = "several kinds of site" if kinds else "no site"
            raise OrbifieldError(f"{self.structure.ids[0]} has {problem} called {name!r}: {listed}")
        return kinds.pop()

    def row_of(self, site: int) -> int:
        """The row of `predictions` that a site is explained under."""
        if not self.target.per_site:
            return 0
        if site not in range(len(self.sites)):
            raise OrbifieldError(f"the sites are 0 to {len(self.sites) - 1}, not {site}")
        return int(self.sites.like[site])

    @cached_property
    def site_names(self) -> list[str]:
        """Each site's CIF label, Wyckoff position and number, as `Fe3 (8j), site 40`."""
        columns = self.sites.element, self._names["label"], self._names["wyckoff"], self.sites.site
        return list(map(wording.name_site, *columns))

    @cached_property
    def _names(self) -> dict[str, np.ndarray]:
        with tracking(None):
            return name_sites(self.structure)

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
