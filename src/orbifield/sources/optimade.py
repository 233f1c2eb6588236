"""Structures from any OPTIMADE provider."""

import logging
import re
from collections.abc import Iterator
from typing import Any

import httpx

from orbifield._progress import track
from orbifield.errors import OnFailure
from orbifield.sources.client import TIMEOUT, Client, ServiceError, address
from orbifield.sources.fields import Names, pick_fields, split_names, top_fields
from orbifield.sources.parsing import Record
from orbifield.sources.records import gathered, in_batches
from orbifield.structures import Structures
from orbifield.structures.io.documents import POSITION_FIELDS, SYMMETRY_FIELDS, parse_optimade

STRUCTURE_FIELDS = (
    "lattice_vectors",
    "cartesian_site_positions",
    "species",
    "species_at_sites",
    "dimension_types",
    "structure_features",
)
# Older providers answer a request for these with an error.
FIELDS_OF_1_3 = ("site_coordinate_span", POSITION_FIELDS[1], *SYMMETRY_FIELDS)
PAGE_SIZES = (500, 100, 20, 5)  # a provider's own default is often a slow 20
MAX_IDLE_PAGES = 5  # in a row, with no new entry

Page = dict[str, Any]

log = logging.getLogger(__name__)


def stream_optimade(
    base_url: str,
    filter: str = "",
    *,
    properties: Names = (),
    limit: int | None = None,
    timeout: float = TIMEOUT,
    on_failure: OnFailure = None,
) -> Iterator[Structures]:
    """The structures of an OPTIMADE provider that match a filter.

    Parameters
    ----------
    base_url : the provider's address, with or without `/v1`
    filter : in OPTIMADE's language, such as `elements HAS ALL "Sm","Co"`; empty matches all
    properties : fields to keep, with dots for nested ones; a list with a number for each site
        becomes a per-site array
    limit : stop after this many structures
    timeout : seconds of silence after which a request is made again
    on_failure : is given each unusable entry, instead of raising `StructureError`
    """
    names = split_names(properties)
    fields = top_fields([*STRUCTURE_FIELDS, *names])
    with Client(base_url, timeout) as client:
        query = {"response_fields": fields} | ({"filter": filter} if filter.strip() else {})
        url, page = _first_page(client, _endpoint(client.base).copy_merge_params(query), limit)
        if _version(page) >= (1, 3):
            fields = top_fields([*STRUCTURE_FIELDS, *FIELDS_OF_1_3, *names])
            page = client.get_page(url := url.copy_set_param("response_fields", fields))
        counts = [count for count in (_total(page), limit) if count is not None]
        records = (
            Record(id_, attributes, pick_fields(attributes, names))
            for id_, attributes in _entries(client, url, page)
        )
        yield from in_batches(
            track(records, "Fetching", min(counts, default=None)),
            parse_optimade,
            address(url),
            limit=limit,
            on_failure=on_failure,
        )


fetch_optimade = gathered(stream_optimade, "fetch_optimade")
"""All that `stream_optimade` yields, as one `Structures`. It takes the same parameters."""


def _endpoint(base: httpx.URL) -> httpx.URL:
    path = base.path.rstrip("/").removesuffix("/structures")
    version = "" if re.search(r"/v\d+(\.\d+){0,2}$", path) else "/v1"
    return base.copy_with(path=f"{path}{version}/structures")


def _first_page(client: Client, url: httpx.URL, limit: int | None) -> tuple[httpx.URL, Page]:
    """The first page, at the largest size that the provider allows."""
    sizes = [size for size in PAGE_SIZES if limit is None or size <= max(limit, 20)]
    while True:
        sized = url.copy_set_param("page_limit", sizes.pop(0))
        try:
            return sized, client.get_page(sized)
        except ServiceError as error:
            if error.status != 403 or not sizes:  # 403 is the answer to too large a page
                raise


def _entries(client: Client, url: httpx.URL, page: Page) -> Iterator[tuple[str, Any]]:
    """Each entry's id and attributes, once. Ends in an error unless all that match have come."""
    fields = url.params["response_fields"]
    visited, seen, warned = {url}, set[str](), set[str]()
    total, idle = _total(page), 0
    while True:
        _pass_on_warnings(client, page, warned)
        before = len(seen)
        for entry in page["data"]:
            if not isinstance(entry.get("id"), str | int):
                raise client.error(url, "an entry has no id")
            if (id_ := str(entry["id"])) not in seen:
                seen.add(id_)
                yield id_, entry.get("attributes")
        idle = idle + 1 if len(seen) == before else 0
        more = page["meta"].get("more_data_available")
        complete = total is not None and len(seen) >= total
        following = _next_url(client, url, page, fields)
        if following is None or (more is False and (complete or idle)):
            break
        if following in visited or idle >= MAX_IDLE_PAGES:
            raise client.error(url, f"the next-page links go in a loop after {len(seen):,} entries")
        visited.add(url := following)
        if isinstance(delay := page["meta"].get("request_delay"), int | float):
            client.wait(url, delay)
        page = client.get_page(url)
    if not complete and (more or total is not None):
        promised = "although more were promised" if total is None else f"of {total:,}"
        raise client.error(
            url,
            f"the pages ended after {len(seen):,} entries {promised}; set a limit to take a part",
        )


def _version(page: Page) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,9}", str(page["meta"].get("api_version")))[:2]))


def _total(page: Page) -> int | None:
    count = page["meta"].get("data_returned")
    return count if isinstance(count, int) else None


def _next_url(client: Client, url: httpx.URL, page: Page, fields: str) -> httpx.URL | None:
    links = page.get("links")
    link = links.get("next") if isinstance(links, dict) else None
    if not (link := link.get("href") if isinstance(link, dict) else link):
        return None
    try:
        following = url.join(link)
    except (httpx.InvalidURL, TypeError, ValueError):
        raise client.error(url, f"the next-page link is not an address: {link!r}") from None
    # The specification lets a link drop the fields, and the default ones may hold no structure.
    if "response_fields" in following.params:
        return following
    return following.copy_set_param("response_fields", fields)


def _pass_on_warnings(client: Client, page: Page, warned: set[str]) -> None:
    notes = page["meta"].get("warnings")
    for note in notes if isinstance(notes, list) else ():
        text = client.clean(str(note.get("detail") if isinstance(note, dict) else note))
        if text not in warned:
            warned.add(text)
            log.warning("%s warns: %s", client.base.host, text)
