"""What every tool that a model can be exported to provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from lactea.galaxy.component import Component
from lactea.galaxy.mixture import Basis, MiyamotoNagaiBasis
from lactea.io.export.translate import Translation


class Target(ABC):
    name: ClassVar[str]
    advice: ClassVar[str]
    """What a user must know to load the files."""

    basis: ClassVar[type[Basis]] = MiyamotoNagaiBasis

    @abstractmethod
    def holds(self, component: Component) -> bool:
        """Whether the tool has this very form."""

    @abstractmethod
    def files(self, title: str, translations: Sequence[Translation], *, draws: bool) -> dict[str, str]:
        """The text of each file, by name."""


class FileTarget(Target):
    """A tool that reads one model from each file."""

    suffix: ClassVar[str]

    @abstractmethod
    def text(self, title: str, translation: Translation) -> str: ...

    def files(self, title: str, translations: Sequence[Translation], *, draws: bool) -> dict[str, str]:
        if not draws:
            return {f"model{self.suffix}": self.text(title, translations[0])}
        return {
            f"draw{number:04}{self.suffix}": self.text(f"{title}, posterior draw {number}", translation)
            for number, translation in enumerate(translations, 1)
        }
