from glowplug.contracts import limits


def test_a_timeline_has_each_list_with_its_reasons_through_a_merge_and_trimming(recommender, clock):
    recommender.feedback("ada", "soul-0", "purchase", 5)
    for _ in range(limits.HISTORY_LENGTH // 100):
        recommender.recommend("ada", 100, placement="home")
    clock.now += 1
    recommender.feedback("visitor", "jazz-0", "like")
    clock.now += 1
    served = recommender.recommend("visitor", 3)
    clock.now += 1
    recommender.feedback("visitor", served.items[1].item_id, "click")
    recommender.merge("ada", "visitor")

    page = recommender.timeline("ada", limit=4)
    click, listed = page.entries
    assert (click.type, listed.recommendation_id) == ("click", served.recommendation_id)
    assert [(one.item_id, one.reason) for one in listed.items] == [
        (one.item_id, one.reason) for one in served.items
    ]
    assert (listed.items[0].reason.item_id, listed.items[1].reactions) == ("jazz-0", ["click"])
    recommender.feedback("ada", "folk-0", "view")
    assert recommender.timeline("ada", after=page.next).entries[0].type == "like"
