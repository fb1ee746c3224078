"""The JSON Schemas of the OCI runtime specification."""

import json
from typing import Any, Literal

import pytest

from .places import SHARED

SCHEMAS = SHARED / "runtime-spec/schema"


def validate(document: Any, kind: Literal["config", "state", "features"] = "config") -> None:
    if not SCHEMAS.is_dir():
        pytest.skip(f"the schemas of opencontainers/runtime-spec are not in {SCHEMAS}")
    jsonschema = pytest.importorskip("jsonschema")
    store = {file.as_uri(): json.loads(file.read_text()) for file in SCHEMAS.glob("*.json")}
    uri = (SCHEMAS / f"{kind}-schema.json").as_uri()
    resolver = jsonschema.RefResolver(uri, store[uri], store)
    jsonschema.Draft4Validator(store[uri], resolver=resolver).validate(document)
