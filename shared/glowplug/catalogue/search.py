"""Pages through the catalogue in order of id, and finds items by their words."""

from bisect import bisect_right
from collections.abc import Iterator

from glowplug.catalogue.catalogue import Catalogue
from glowplug.contracts.items import ItemPage, ListedItem, details_of

_ITEMS_AT_A_STRETCH = 1_000


def search(catalogue: Catalogue, query: str, after: str, limit: int) -> Iterator[ItemPage | None]:
    """Yields None after each stretch, so that its caller can see to other work, and then the page.

    Each word of the query must occur, in any case, in the item's id or somewhere in its text.
    """
    words = query.casefold().split()
    found: list[ListedItem] = []
    while len(found) <= limit:
        item_ids = catalogue.sorted_ids()
        start = bisect_right(item_ids, after)
        if not (stretch := item_ids[start : start + _ITEMS_AT_A_STRETCH]):
            break
        for item_id in stretch:
            text = " ".join((item_id, *catalogue.texts[catalogue.row_of[item_id]])).casefold()
            item = catalogue.items.get(item_id) if all(word in text for word in words) else None
            if item and not item.deleted and len(found) <= limit:
                found.append(details_of(item))
        after = stretch[-1]
        yield None
    yield ItemPage(found[:limit], found[limit - 1].item_id if len(found) > limit else None)
