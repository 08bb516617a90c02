"""Scores by the taste posterior. `docs/policies.md` explains it."""

import numpy as np

from glowplug.catalogue.features import Features
from glowplug.contracts.arrays import Floats
from glowplug.contracts.items import ItemDetails
from glowplug.policies.base import History, Policy, Question, Scores
from glowplug.policies.favourites import favour
from glowplug.policies.model import Model
from glowplug.policies.taste import prior, user_types
from glowplug.policies.taste.posterior import expected_taste
from glowplug.policies.taste.readings import Reader
from glowplug.policies.trained import HEAD


class Default(Policy, name="default"):
    """Ranks by the user's expected taste, given every reaction and every skip.

    On a site with traffic this is one of the ranker's sources: see `glowplug.ranking.rank`.
    A taste is a vector whose last entry is 1, so that one product also adds the items' means.
    """

    needs = (prior.fit, user_types.fit)

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        tables, constants = model.tables, model.constants
        if not (prior.LIKING in tables and model.has_facts):
            tables = model.derived("taste", lambda features: prior.from_content(features).tables)
            constants = prior.from_content(Features.of([ItemDetails()])).constants
        self.liking = tables[prior.LIKING]
        items, width = self.liking.shape
        if items <= HEAD:  # It is scanned whole, which is quicker by columns.
            self.liking = np.asfortranarray(self.liking)
        self._loadings = tables[prior.LOADINGS].reshape(items, 2, width)
        self._doubt = tables[prior.DOUBT][:, 0]
        self._explores = self._doubt[:HEAD].any()
        self._reader = Reader(*constants[prior.READINGS])
        self._types = user_types.Types.of(model)

    def taste_of(self, history: History) -> Floats:
        """The posterior mean, whose product with a row of `liking` is that item's score."""
        readings = self._reader.read(history.reactions, history.rewards)
        taste = expected_taste(self._loadings, history.rows, history.reactions, readings)
        if self._types is not None:
            self._types.blend_into(taste, history.rows, history.reactions)
        return taste

    def score(self, question: Question) -> Scores:
        expected = question.candidates.dot(self.liking, self.taste_of(question.history))
        values = favour(self.model, question, expected)
        return self._explore(question, values) if self._explores else Scores(values)

    def _explore(self, question: Question, values: Floats) -> Scores:
        """Thompson sampling on each item's mean, while the model rests on few users."""
        luck = question.rng().standard_normal(len(values), np.float32)
        drawn = values + luck * question.candidates.take(self._doubt)
        kth_best = np.partition(values[question.eligible], -question.k)[-question.k]
        # An item explores if only its luck lets it in, or if there is nothing else to go by.
        return Scores(drawn, exploring=(values < kth_best) | (drawn > 2 * values))
