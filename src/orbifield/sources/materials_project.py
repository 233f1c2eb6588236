"""Structures and properties from the Materials Project's REST API."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from httpx import URL

from orbifield._progress import track
from orbifield.errors import Failure, OnFailure, OrbifieldError, check_choice, report_failures
from orbifield.sources.client import TIMEOUT, Client, ServiceError
from orbifield.sources.fields import Names, pick_fields, split_names, top_fields
from orbifield.sources.mp_queries import (
    LIST_LENGTH,
    PRESETS,
    Preset,
    canonical_id,
    canonical_system,
    list_queries,
)
from orbifield.sources.parsing import Record
from orbifield.sources.records import gathered, in_batches
from orbifield.structures import Structures
from orbifield.structures.elements import SYMBOLS, parse_elements
from orbifield.structures.io.documents import parse_pymatgen

BASE_URL = "https://api.materialsproject.org"
SOURCE = "Materials Project"
PROPERTIES = ("formation_energy_per_atom", "energy_above_hull", "ordering", "total_magnetization")
ORDERINGS = ("FM", "AFM", "FiM", "NM", "Unknown")
PAGE_SIZE = 1000  # the most that the server allows
ELEMENTS_A_QUERY = 20  # it allows 60 characters
KEY_HELP = "set MP_API_KEY to the key shown at https://materialsproject.org/api"
# For an account that has accepted non-commercial terms, the server ignores the filter `license`.
GNOME_BATCH, NON_COMMERCIAL = "gnome_r2scan_statics", "BY-NC"
LICENCE = "builder_meta.license"
# The summary's energies mix GGA with r2SCAN, by a shift that differs from one chemical system to
# the next. So these fields come from the thermo endpoint, for one type of calculation.
THERMO_TYPE = "GGA_GGA+U"
ENERGIES = (
    "formation_energy_per_atom",
    "energy_above_hull",
    "energy_per_atom",
    "uncorrected_energy_per_atom",
    "equilibrium_reaction_energy_per_atom",
    "is_stable",
    "decomposes_to",
)
Documents = dict[str, dict[str, Any]]  # by material id

log = logging.getLogger(__name__)


def stream_mp(
    *,
    elements: Names = (),
    exclude_elements: Names = (),
    chemsys: Names = (),
    formula: Names = (),
    ids: Names = (),
    preset: str | None = None,
    ordering: str | None = None,
    max_energy_above_hull: float | None = None,
    properties: Names | None = None,
    site_moments: bool = False,
    limit: int | None = None,
    api_key: str | None = None,
    base_url: str | None = None,
    timeout: float = TIMEOUT,
    on_failure: OnFailure = None,
) -> Iterator[Structures]:
    """The materials of the Materials Project that meet every condition given.

    Entries under a non-commercial licence, such as GNoME's, are left out. Energies are those of the
    GGA and GGA+U hull, as the key `thermo_type` records. Lists may be given as text with commas.

    Parameters
    ----------
    elements, exclude_elements : elements that a material must all hold, or hold none of
    chemsys : chemical systems, such as `"Sm-Co"` or `"Sm-*"`
    formula : formulas, such as `"SmCo5"`, `"*Co5"` or `"ABC3"`
    ids : material ids, in either spelling
    preset : `"alloys"`, `"binaries"` or `"uranium"`
        At most one of `chemsys`, `formula`, `ids` and the first two presets may be given.
    ordering : the DFT magnetic ordering: `"FM"`, `"AFM"`, `"FiM"`, `"NM"` or `"Unknown"`
    max_energy_above_hull : in eV/atom, on that hull
    properties : fields of the summary, with dots for nested ones; by default `PROPERTIES`
    site_moments : keep the moment of each site, in μB, as the array `magmom`
    limit : stop after this many structures
    api_key, base_url : by default `MP_API_KEY`, and `MP_API_ENDPOINT` or the public service
    timeout : seconds of silence after which a request is made again
    on_failure : is given each unusable or unknown entry, instead of raising `StructureError`
    """
    if preset is not None:
        check_choice("preset", preset, list(PRESETS))
    chosen = Preset() if preset is None else PRESETS[preset]
    wanted_ids = list(dict.fromkeys(map(canonical_id, split_names(ids))))
    systems = list(map(canonical_system, split_names(chemsys)))
    formulas = split_names(formula)
    if sum(map(bool, (wanted_ids, systems, formulas, chosen.families))) > 1:
        raise OrbifieldError("give only one of ids, chemical systems, formulas and an alloy preset")
    required = {SYMBOLS[z] for z in parse_elements(elements)} | set(chosen.elements)
    excluded = {SYMBOLS[z] for z in parse_elements(exclude_elements)}
    narrowing = {}
    if ordering is not None:
        check_choice("ordering", ordering, ORDERINGS)
        narrowing["ordering"] = ordering
    is_narrowed = bool(narrowing) or max_energy_above_hull is not None
    queries = list_queries(wanted_ids, systems or chosen.families, formulas)
    if not (queries or required or excluded or is_narrowed or limit is not None):
        raise OrbifieldError("say what to fetch: elements, a system, a formula, ids or a preset")
    # Elements are checked here in any case: on the server they overwrite a formula's amounts.
    if not (formulas or wanted_ids):
        for name, symbols in (("elements", required), ("exclude_elements", excluded)):
            if symbols:
                narrowing[name] = ",".join(sorted(symbols)[:ELEMENTS_A_QUERY])
    names = split_names(PROPERTIES if properties is None else properties)
    energies = [name for name in names if name.partition(".")[0] in ENERGIES]
    others = [name for name in names if name not in energies]
    if energies:
        names.append("thermo_type")
    if max_energy_above_hull is not None:
        energies.append("energy_above_hull")
    common = narrowing | {
        "_fields": top_fields(["material_id", "structure", "chemsys", LICENCE, *others]),
        "_sort_fields": "material_id",
        "batch_id_not_eq": GNOME_BATCH,
    }
    key = _api_key(api_key)
    base_url = base_url or os.environ.get("MP_API_ENDPOINT") or BASE_URL

    without_energies: set[str] = set()

    def documents(client: Client, query: dict[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
        for page in _pages(client, query | common, limit):
            thermo = _thermo(client, list(page), energies) if energies else {}
            for id_, summary in page.items():
                document = summary | thermo.get(id_, {})
                if energies and id_ not in thermo:
                    without_energies.add(id_)
                height = document.get("energy_above_hull")
                if max_energy_above_hull is None or (
                    isinstance(height, int | float) and height <= max_energy_above_hull
                ):
                    yield id_, document

    def records(client: Client) -> Iterator[Record]:
        seen: set[str] = set()
        for query in queries or [{}]:
            for id_, document in documents(client, query):
                if id_ in seen:  # wildcards may overlap
                    continue
                if pick_fields(document, [LICENCE])[LICENCE] == NON_COMMERCIAL:
                    continue
                seen.add(id_)
                system = document.get("chemsys") or ""
                held = set(str(system).split("-"))
                if not system and (required or excluded or chosen.families):
                    unknown = Failure(SOURCE, id_, "its chemical system is null")
                    report_failures([unknown], on_failure)
                elif required <= held and not excluded & held:
                    family = {"family": chosen.families.get(system)} if chosen.families else {}
                    values = pick_fields(document, names) | family
                    yield Record(id_, document.get("structure"), values)
        cause = "not found, deprecated or non-commercial"
        cause += ", or outside the selection" if is_narrowed else ""
        missing = [Failure(SOURCE, id_, cause) for id_ in wanted_ids if id_ not in seen]
        report_failures(missing, on_failure)

    with Client(base_url, timeout, key) as client:
        yield from in_batches(
            track(records(client), "Fetching", limit or len(wanted_ids) or None),
            parse_pymatgen,
            SOURCE,
            arrays=["magmom"] if site_moments or chosen.site_moments else [],
            limit=limit,
            on_failure=on_failure,
        )
    if without_energies:
        fate = "get no energy" if max_energy_above_hull is None else "are left out"
        log.info("Materials with no GGA or GGA+U run %s: %s", fate, f"{len(without_energies):,}")


fetch_mp = gathered(stream_mp, "fetch_mp")
"""All that `stream_mp` yields, as one `Structures`. It takes the same parameters."""


def _api_key(given: str | None) -> str:
    key = (given or os.environ.get("MP_API_KEY", "")).strip()
    if not key:
        raise OrbifieldError(f"the Materials Project needs a key: {KEY_HELP}")
    if not re.fullmatch(r"[!-~]+", key):  # the HTTP library's own complaint would quote it
        raise OrbifieldError(f"the key holds spaces or characters outside ASCII: {KEY_HELP}")
    return key


def _pages(client: Client, query: Mapping[str, str], limit: int | None) -> Iterator[Documents]:
    """Every summary that matches one query; each exactly once, or an error."""
    url = client.base.join("materials/summary/")
    size = min(max(limit or PAGE_SIZE, 100), PAGE_SIZE)
    seen: set[str] = set()
    total = None
    while total is None or len(seen) < total:
        try:
            page = client.get_page(
                url.copy_merge_params({**query, "_skip": len(seen), "_limit": size})
            )
        except ServiceError as error:
            if error.status in (401, 403):
                raise ServiceError(
                    f"{error}\nIf the key is wrong, {KEY_HELP}", error.status
                ) from None
            raise
        count = page["meta"].get("total_doc")
        if not isinstance(count, int):
            raise client.error(url, "the reply does not say how many materials match")
        if total not in (None, count):
            raise client.error(url, f"the matches went from {total:,} to {count:,}; try again")
        total = count
        if not page["data"] and len(seen) < total:
            raise client.error(url, f"the pages ended after {len(seen):,} of {total:,} materials")
        documents = {}
        for document in page["data"]:
            if (id_ := _id_of(document, client, url)) in seen:
                raise client.error(url, f"{id_} came twice, so the pages cannot be trusted")
            seen.add(id_)
            documents[id_] = document
        yield documents


def _thermo(client: Client, ids: list[str], names: list[str]) -> Documents:
    """The energies of those materials that have any of our thermo type.

    This endpoint cannot sort, so its pages have no fixed order. Each request here fits one page.
    """
    url = client.base.join("materials/thermo/")
    common = {
        "thermo_types": THERMO_TYPE,
        "_fields": top_fields(["material_id", "thermo_type", *names]),
        "_limit": str(LIST_LENGTH),
    }
    found = {}
    for query in list_queries(ids, (), ()):
        page = client.get_page(url.copy_merge_params(query | common))
        if page["meta"].get("total_doc") != len(page["data"]):
            raise client.error(url, "the reply lacks some of the energies; try again")
        for document in page["data"]:
            if document.get("thermo_type") != THERMO_TYPE:
                raise client.error(url, f"the reply has energies that are not {THERMO_TYPE}")
            found[_id_of(document, client, url)] = document
    return found


def _id_of(document: dict[str, Any], client: Client, url: URL) -> str:
    try:
        return canonical_id(str(document.get("material_id")))
    except OrbifieldError as error:
        raise client.error(url, f"in the reply, {error}") from None
