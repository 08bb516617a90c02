"""Filters on columns, against a plain reference that looks at one item at a time."""

import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glowplug import Item
from glowplug.catalogue.catalogue import Catalogue
from glowplug.catalogue.filters import matching
from glowplug.contracts import limits
from glowplug.contracts.filters import parse_filter

NOW = 1_000.0
COMPARE = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}

ids = st.sampled_from([f"item-{n}" for n in range(12)])
words = st.sampled_from(["a", "b", "A", "1", "true", ""])
numbers = st.sampled_from([0, 1, 1.0, 2.5, -1, 2000])
scalars = words | numbers | st.booleans()
items = st.builds(
    Item,
    item_id=ids,
    categories=st.lists(words, max_size=2).map(tuple),
    year=st.sampled_from([None, 1, 2000]),
    published_at=st.sampled_from([None, NOW - 2.5, NOW - 1, NOW]),
    attributes=st.dictionaries(st.sampled_from("xy"), scalars | st.lists(words, max_size=3)),
)


def checks_on(values, compared=False):
    kinds = {
        "ne": values,
        "in": st.lists(values, max_size=3),
        "not_in": st.lists(values, max_size=3),
    }
    kinds |= dict.fromkeys(COMPARE, numbers) if compared else {}
    one = st.one_of(st.tuples(st.just(name), operand) for name, operand in kinds.items())
    return values | st.lists(one, min_size=1, max_size=2).map(dict)


conditions = st.one_of(
    st.tuples(st.sampled_from("xyz"), checks_on(scalars, compared=True)),
    st.tuples(st.sampled_from(["year", "age_seconds"]), checks_on(numbers, compared=True)),
    st.tuples(st.just("categories"), checks_on(words)),
    st.tuples(st.just("item_id"), checks_on(ids)),
)
flat = st.lists(conditions, max_size=2).map(dict)


def with_any(inner):
    return flat | st.builds(
        lambda own, some: own | {"any": some}, flat, st.lists(inner, max_size=2)
    )


def reference(item, written):
    def members(field):
        age = None if item.published_at is None else NOW - item.published_at
        own = {"item_id": item.item_id, "year": item.year, "age_seconds": age}
        value = (item.attributes | own | {"categories": list(item.categories)}).get(field)
        return [] if value is None else value if isinstance(value, list) else [value]

    def passes(held, name, operand):
        if name in COMPARE:
            return any(type(one) in (int, float) and COMPARE[name](one, operand) for one in held)
        wanted = operand if name.endswith("in") else [operand]
        found = any(a == b and (type(a) is bool) == (type(b) is bool) for a in held for b in wanted)
        return found != (name in ("ne", "not_in"))

    return all(
        any(reference(item, one) for one in wanted)
        if field == "any"
        else all(
            passes(members(field), *test)
            for test in (wanted if isinstance(wanted, dict) else {"eq": wanted}).items()
        )
        for field, wanted in written.items()
    )


@settings(max_examples=250)
@given(
    st.lists(st.lists(items, min_size=3, max_size=8), min_size=2, max_size=3),
    with_any(with_any(flat)),
)
def test_a_filter_matches_what_the_reference_does_as_the_catalogue_changes(changes, written):
    catalogue = Catalogue()
    for changed in changes:
        catalogue.put(changed)
        expected = [reference(catalogue.items[item_id], written) for item_id in catalogue.item_ids]
        assert matching(catalogue, written, NOW).tolist() == expected


def test_long_numeric_ids_are_not_confused():
    catalogue = Catalogue()
    catalogue.put([Item(item_id=str(n), attributes={"gtin": 2**60 + n}) for n in range(2)])
    assert matching(catalogue, {"gtin": 2**60 + 1}, NOW).tolist() == [False, True]


def test_a_value_that_keeps_changing_does_not_grow_its_column():
    catalogue = Catalogue()
    for number in range(10_000):
        catalogue.put([Item(item_id="a", attributes={"batch": f"batch-{number}"})])
        assert matching(catalogue, {"batch": f"batch-{number}"}, NOW).all()
    assert len(catalogue.column("batch")._code_of) < 1_100


@pytest.mark.parametrize(
    ("written", "named"),
    [
        ({"price": {"below": 3}}, "filter.price.below"),
        ({"price": {"lt": "3"}}, "filter.price.lt"),
        ({"price": {}}, "filter.price"),
        ({"brand": ["a", "b"]}, "filter.brand"),
        ({"brand": None}, "filter.brand"),
        ({"brand": {"in": "a"}}, "filter.brand.in"),
        ({"year": "1999"}, "filter.year"),
        ({"any": {"brand": "a"}}, "filter.any"),
        ({"any": [{}, {"size": {"gt": True}}]}, "filter.any.1.size.gt"),
        ({"any": [{"any": [{"any": [{"any": [{"any": [{}]}]}]}]}]}, "filter.any.0.any"),
        ({"any": [{}] * (limits.FILTER_TESTS + 1)}, "filter"),
        ({"brand": {"in": [1] * (limits.LISTED_ITEMS + 1)}}, "filter.brand.in"),
    ],
)
def test_a_malformed_filter_is_refused_by_name(written, named):
    with pytest.raises(ValueError, match=f"^`{named}"):
        parse_filter(written)
