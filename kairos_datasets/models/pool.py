"""The models of one run, each made once."""

from kairos_datasets.defaults import DEFAULT_CONCURRENCY
from kairos_datasets.errors import InvalidInput
from kairos_datasets.models.model import Model, ModelLike
from kairos_datasets.models.thinking import checked_effort


class ModelPool:
    """Turns names into models. Roles that name the same model share its weights and its limit on concurrency."""

    def __init__(self, concurrency: int = DEFAULT_CONCURRENCY) -> None:
        self._concurrency = concurrency
        self._models: dict[tuple[str, str | None], Model] = {}

    def get(self, model: ModelLike, effort: str | None = None) -> Model:
        """The model with this name and effort. A ``Model`` comes back as it is, and its name then means it."""
        effort = checked_effort(effort)
        if isinstance(model, Model):
            if effort not in (None, model.effort):
                raise InvalidInput(f"{model!r} has its own effort. Make it with effort={effort!r}, or give its name.")
            if isinstance(model._spec, str):
                self._models.setdefault((model._spec, model.effort), model)
            return model
        if not isinstance(model, str):
            return Model(model, effort=effort)
        if (model, effort) not in self._models:
            self._models[model, effort] = Model(model, concurrency=self._concurrency, effort=effort)
        return self._models[model, effort]
