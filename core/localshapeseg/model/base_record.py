"""What a fine-tuned model records about the model that it started from."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BaseRecord:
    """The base model, and its comparison with the fine-tuned network on labels that this had not yet trained on.

    Attributes:
        name: The base's name if it is built in, and otherwise its identity.
        holdout: What was held out, such as "8 slices"; empty if nothing could be.
        base_dice, tuned_dice: The networks' mean Dice on it, over the labeled structures that the base has.
    """

    name: str
    identity: str
    holdout: str = ""
    base_dice: float = 0.0
    tuned_dice: float = 0.0

    @property
    def is_base_better(self) -> bool:
        return round(self.base_dice, 3) > round(self.tuned_dice, 3)

    @property
    def summary(self) -> str:
        if not self.holdout:
            return f"Started from {self.name}. There were too few labels to hold any out, so the two were not compared."
        advice = " The base model is the better one: check the labels, or keep using it." * self.is_base_better
        return (
            f"Started from {self.name}. Dice on labels that were held out ({self.holdout}): "
            f"{self.base_dice:.3f} before, {self.tuned_dice:.3f} after.{advice}"
        )
