"""Which scenes train, which choose the checkpoint, and which are reported on."""

from dataclasses import dataclass
from functools import cached_property

from nadirlab.data.listing import Entry, Listing
from nadirlab.data.lists import SPLITS
from nadirlab.data.sampling import divide, subset
from nadirlab.errors import UserError


@dataclass(frozen=True)
class Part:
    """Entries, and the words for them in a caption."""

    entries: list[Entry]
    origin: str
    drawn: bool = False  # chosen by us, so that keeping copies out of it is our duty


@dataclass(frozen=True)
class Splitter:
    """Makes a listing's splits when they are asked for, so scoring one needs no other."""

    listing: Listing
    val_share: float = 0.1
    test_share: float = 0.2
    split_seed: int = 0
    train_on_all: bool = False
    limit: int | None = None

    def __post_init__(self) -> None:
        shares = self.val_share, self.test_share
        if not all(isinstance(share, float) and share > 0 for share in shares) or sum(shares) >= 1:
            raise UserError(
                f"data.val_share and data.test_share are {shares[0]} and {shares[1]}; "
                "use fractions above 0 whose sum is below 1, such as 0.1 and 0.2."
            )
        if self.limit is not None and (type(self.limit) is not int or self.limit < 1):
            raise UserError(f"data.limit is {self.limit}; use a number of scenes, or null.")

    def roles(self) -> dict[str, Part]:
        """What training uses as `train`, `val` and `test`."""
        return {name: self._limited(name, part) for name, part in self._roles.items()}

    def named(self, name: str) -> Part:
        """What `split=name` means: the dataset's own list, or else the one that training uses."""
        lists, private = self.listing.lists, self.listing.private
        if name == "all":
            return self._limited("train", Part(self.listing.entries, "all labelled images"))
        if name == "submission" or (name == "test" and private):
            if not private:
                raise UserError("This dataset has no unlabelled test images. Use split=test.")
            return self._limited(name, Part(private, "the test images, which have no labels"))
        if name in ("test", "report") and "test" in lists:
            return self._limited(name, self._given("test"))
        if name in ("test", "report") and "val" in lists:
            return self.named("val")
        if name in lists and "val" in lists:
            part = self._given(name)
            if name == "val" and (self._trains_on_val or self.train_on_all):
                part = Part(part.entries, f"{part.origin}, which training also uses")
            return self._limited(name, part)
        role = {"holdout": "val", "report": "test"}.get(name, name)
        if role not in SPLITS:
            raise UserError(
                f"There is no split {name!r}. Use train, val, test, holdout, report or all."
            )
        if not self._roles[role].entries:
            raise UserError(f"The {name} split is empty under data.train_on_all=true; unset it.")
        return self.roles()[role]

    def names(self) -> list[str]:
        """The values of `split=` that between them cover the scenes once."""
        lists = self.listing.lists
        if "val" in lists or (lists and "train" not in lists):
            names = [*lists]
        else:
            names = [name for name, part in self._roles.items() if part.entries]
        if self.listing.private:  # it takes the name from a test split that we drew
            names = ["report" if name == "test" else name for name in names] + ["test"]
        return names

    @property
    def _trains_on_val(self) -> bool:
        return self.listing.trains_on_val and "test" in self.listing.lists

    def _given(self, *names: str) -> Part:
        entries = [entry for name in names for entry in self.listing.lists[name]]
        words = f"{self.listing.lists_name} {' and '.join(names)} list{'s' * (len(names) > 1)}"
        return Part(list(dict.fromkeys(entries)), words)

    @cached_property
    def _roles(self) -> dict[str, Part]:
        lists, nothing = self.listing.lists, Part([], "nothing (data.train_on_all=true)")
        if lists and "train" not in lists:
            raise UserError(
                f"The data has no train split, only {' and '.join(lists)}. Add one, give lists "
                "with data.splits=DIR, or name a split that it has with split=."
            )
        if not lists or lists.keys() == {"train"}:
            pool = (
                self._given("train") if lists else Part(self.listing.entries, "all labelled images")
            )
            train, val, test = self._divided(pool, self.val_share, self.test_share)
            if self.train_on_all:
                origin = f"{pool.origin} less the test scenes"
                train, val = Part(train.entries + val.entries, origin), nothing
        elif self.train_on_all:
            train, val = self._given(*(name for name in lists if name != "test")), nothing
            test = self._given("test") if "test" in lists else nothing
        elif len(lists) == len(SPLITS) and not self._trains_on_val:
            train, val, test = map(self._given, SPLITS)
        else:
            *fitted, reported = lists
            train, val = self._divided(self._given(*fitted), self.val_share)
            test = self._given(reported)
        return {"train": train, "val": val, "test": test}

    def _divided(self, pool: Part, *shares: float) -> list[Part]:
        rest, *parts = divide(pool.entries, shares, self.split_seed)
        total = len(pool.entries)
        held = [
            Part(part, f"a stratified {len(part) / total:.0%} held out of {pool.origin}", True)
            for part in parts
        ]
        return [Part(rest, f"the other {len(rest) / total:.0%} of {pool.origin}"), *held]

    def _limited(self, name: str, part: Part) -> Part:
        if self.limit is None:
            return part
        size = self.limit if name == "train" else max(self.limit // 4, 4)
        if len(part.entries) <= size:
            return part
        origin = f"a subset ({size} of {len(part.entries):,} scenes) of {part.origin}"
        return Part(subset(part.entries, size, self.split_seed), origin, part.drawn)
