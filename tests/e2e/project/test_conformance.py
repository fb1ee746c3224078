"""The table in docs/internals/conformance.md keeps up with the tests."""

import re

from harness import SOURCE


def test_each_test_that_the_table_names_exists():
    sources = [*SOURCE.glob("tests/e2e/*/test_*.py"), *SOURCE.glob("tests/unit/*/*_test.c")]
    text = "".join(source.read_text() for source in sources)
    defined = set(re.findall(r"^(?:def |TEST\(|LOOP_TEST\()(\w+)", text, re.MULTILINE))
    table = (SOURCE / "docs/internals/conformance.md").read_text()
    named = set(re.findall(r"`([a-z0-9]+(?:_[a-z0-9]+){2,})`", table))
    assert named and named - defined == set()
