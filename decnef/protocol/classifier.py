"""The protocol's `[classifier]` table."""

from decnef.protocol.section import Section


class Classifier(Section):
    """The model that turns a pattern into probabilities."""

    kind: str = "logistic"
    seed: int = 0
