"""Loopback stand-ins for the services, with the replies and faults that they document."""

import gzip
import json
import threading
from dataclasses import dataclass, field
from functools import reduce
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import gcd
from urllib.parse import parse_qsl, urlencode, urlsplit

from ase.formula import Formula

KEY = "0123456789abcdefghijABCDEFGHIJ01"


@dataclass
class Request:
    origin: str
    path: str
    query: dict
    headers: dict


@dataclass
class Reply:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    missing: int = 0  # bytes that Content-Length promises and that never come
    silent: bool = False

    @property
    def content(self):
        return self.body if isinstance(self.body, bytes) else json.dumps(self.body).encode()


class Server(ThreadingHTTPServer):
    """Answers with `app`, but for `faults`: functions of the right reply, by request number."""

    def __init__(self, app):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.app, self.faults, self.requests = app, {}, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.stopped = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()

    def fail_always(self, fault, start=0):
        self.faults = dict.fromkeys(range(start, 100), fault)

    def stop(self):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, target = self.server, urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(server.url, target.path, dict(parse_qsl(target.query)), headers)
        fault = server.faults.get(len(server.requests), lambda reply: reply)
        server.requests.append(request)
        reply = Reply(status=414) if len(self.path) > 2000 else fault(server.app(request))
        if reply.silent:
            server.stopped.wait()
            return
        content = reply.content
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content[: len(content) - reply.missing])

    def log_message(self, *_):
        pass


def status(code, body=b"", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda _: Reply(body, code, headers)


def dropped(reply):
    """The connection closes halfway."""
    return Reply(reply.body, missing=len(reply.content) // 2)


def truncated(reply):
    """Half a reply under headers that call it whole."""
    return Reply(reply.content[: len(reply.content) // 2])


def silence(_):
    return Reply(silent=True)


def edited(**parts):
    return lambda reply: Reply(reply.body | parts)


def pymatgen_dict(atoms, moments=None):
    fractions = atoms.get_scaled_positions(wrap=False)
    sites = zip(atoms.get_chemical_symbols(), fractions, atoms.positions, strict=True)
    return {
        "@module": "pymatgen.core.structure",
        "@class": "Structure",
        "charge": None,
        "lattice": {"matrix": atoms.cell.array.tolist()},
        "sites": [
            {
                "species": [{"element": symbol, "occu": 1}],
                "abc": abc.tolist(),
                "xyz": xyz.tolist(),
                "label": symbol,
                "properties": {} if moments is None else {"magmom": moments[index]},
            }
            for index, (symbol, abc, xyz) in enumerate(sites)
        ],
    }


def summary(material_id, atoms, moments=None, **properties):
    return {
        "material_id": material_id,
        "structure": pymatgen_dict(atoms, moments),
        "chemsys": "-".join(sorted(set(atoms.symbols))),
        "formula_pretty": atoms.get_chemical_formula(empirical=True),
        "formation_energy_per_atom": -0.01 * len(atoms),
        "energy_above_hull": 0.0,
        "ordering": "FM",
        "total_magnetization": 1.5,
        "builder_meta": {"license": "BY-C", "batch_id": None},
    } | properties


def _id_value(material_id):
    text = material_id.split("-")[1]
    return int(text) if text.isdigit() else reduce(lambda n, c: 26 * n + ord(c) - 97, text, 0)


def _reduced(formula):
    counts = Formula(formula).count()
    return {symbol: n // gcd(*counts.values()) for symbol, n in counts.items()}


def _in_systems(document, text):
    held, parts = document["chemsys"].split("-"), text.split("-")
    if "*" in text:
        return len(held) == len(parts) and set(parts) - {"*"} <= set(held)
    return held in [sorted(system.split("-")) for system in text.split(",")]


_MP_FILTERS = {
    "material_ids": lambda d, v: _id_value(d["material_id"]) in map(_id_value, v.split(",")),
    "chemsys": _in_systems,
    "formula": lambda d, v: _reduced(d["formula_pretty"]) in map(_reduced, v.split(",")),
    "elements": lambda d, v: set(v.split(",")) <= set(d["chemsys"].split("-")),
    "exclude_elements": lambda d, v: not set(v.split(",")) & set(d["chemsys"].split("-")),
    "ordering": lambda d, v: d["ordering"] == v,
    "batch_id_not_eq": lambda d, v: d["builder_meta"]["batch_id"] != v,
}


MIXED = {"formation_energy_per_atom": -9.0, "energy_above_hull": 0.09}  # the summary's energies


def _thermo(documents, query):
    """A document for each material and thermo type. The endpoint has no parameter to sort."""
    if set(query) - {"material_ids", "thermo_types", "_fields", "_limit", "_skip"}:
        return Reply({"detail": "Request contains query parameters which cannot be used"}, 400)
    wanted = set(map(_id_value, query["material_ids"].split(",")))
    found = [
        document | {"thermo_type": kind} | ({} if kind == "GGA_GGA+U" else MIXED)
        for document in documents
        if _id_value(document["material_id"]) in wanted
        for kind in document.get("thermo_types", ("GGA_GGA+U", "GGA_GGA+U_R2SCAN", "r2SCAN"))
        if kind in query.get("thermo_types", kind).split(",")
    ]
    fields, limit = query["_fields"].split(","), int(query.get("_limit", 100))
    data = [{key: d[key] for key in fields if key in d} for d in found[::-1][:limit]]
    return Reply({"data": data, "meta": {"total_doc": len(found)}})


def materials_project(documents):
    """Two endpoints, after emmet-api, for an account that may see non-commercial entries."""

    def app(request):
        query = dict(request.query)
        if request.headers.get("x-api-key") != KEY:
            return Reply({"message": "Invalid authentication credentials"}, 401)
        if request.path == "/materials/thermo/":
            return _thermo(documents, query)
        if request.path != "/materials/summary/":
            return Reply({"detail": "Not Found"}, 404)
        fields = query.pop("_fields", "material_id").split(",")
        skip, limit = int(query.pop("_skip", 0)), int(query.pop("_limit", 100))
        order = query.pop("_sort_fields", None)
        if set(query) - set(_MP_FILTERS) or limit > 1000:
            return Reply({"detail": "Request contains query parameters which cannot be used"}, 400)
        if {"*", ","} <= set(query.get("chemsys", "")):
            return Reply({"detail": "Wild cards only supported for single chemsys queries."}, 400)
        for name in ("elements", "exclude_elements"):
            if len(query.get(name, "")) > 60:
                return Reply({"detail": [{"loc": ["query", name], "msg": "too long"}]}, 422)
        try:
            found = [d for d in documents if all(_MP_FILTERS[k](d, v) for k, v in query.items())]
        except ValueError:
            return Reply({"detail": "Problem processing one or more provided formulas."}, 400)
        # Without a sort, the database promises no order from one page to the next.
        found.sort(key=lambda d: d[order] if order else hash((skip, d["material_id"])))
        page = [d | MIXED for d in found[skip : skip + limit]]
        data = [{key: d[key] for key in fields if key in d} for d in page]
        return Reply({"data": data, "meta": {"total_doc": len(found)}})

    return app


def optimade_entry(id_, atoms, **attributes):
    species = [
        {"name": f"{symbol}1", "chemical_symbols": [symbol], "concentration": [1.0]}
        for symbol in sorted(set(atoms.symbols))
    ]
    structure = {
        "lattice_vectors": atoms.cell.array.tolist(),
        "cartesian_site_positions": atoms.positions.tolist(),
        "species": species,
        "species_at_sites": [f"{symbol}1" for symbol in atoms.symbols],
        "dimension_types": atoms.pbc.astype(int).tolist(),
        "structure_features": [],
    }
    return {"id": id_, "type": "structures", "attributes": structure | attributes}


def optimade_provider(entries, size=2):
    """A provider that pages by cursor, and whose links forget `response_fields`."""

    def app(request):
        if request.path != "/v1/structures":
            return Reply({"errors": [{"detail": "no such endpoint"}]}, 404)
        start = int(request.query.get("page_cursor", 0))
        fields = request.query.get("response_fields", "nsites").split(",")
        data = [
            entry | {"attributes": {name: entry["attributes"].get(name) for name in fields}}
            for entry in entries[start : start + size]
        ]
        more = start + size < len(entries)
        link = f"{request.origin}/v1/structures?{urlencode({'page_cursor': start + size})}"
        meta = {"more_data_available": more, "data_returned": len(entries)}
        return Reply({"data": data, "meta": meta, "links": {"next": link if more else None}})

    return app


def files(contents):
    def app(request):
        name = request.path.removeprefix("/")
        return Reply(contents[name]) if name in contents else Reply(status=404)

    return app


def matbench_file(frames, targets):
    """A table as matminer stores it: pandas' "split" layout, gzipped."""
    rows = [[pymatgen_dict(atoms), target] for atoms, target in zip(frames, targets, strict=True)]
    table = {"index": list(range(len(rows))), "columns": ["structure", "target"], "data": rows}
    return gzip.compress(json.dumps(table).encode(), 1)
