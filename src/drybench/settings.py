"""The base of everything that a config can set."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from drybench.errors import UserError, unknown_name


class Settings(BaseModel):
    """Frozen, validated settings. An unknown key is an error that names the nearest known one."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict) and cls.model_config["extra"] == "forbid":
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(unknown_name("key", key, cls.model_fields))
        return given

    @classmethod
    def parse(cls, given: Any, where: str) -> Self:
        """Validate a user's settings; `where` says where they stand in the config."""
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = [
                f"{'.'.join(filter(None, [where, *map(str, problem['loc'])])) or 'config'}: "
                f"{problem['msg'].removeprefix('Value error, ')}"
                for problem in error.errors()
            ]
            raise UserError("\n".join(problems)) from None

    def identity(self) -> dict[str, Any]:
        """What enters an episode's key. Defaults are left out, so that a new setting changes no stored key."""
        return self.model_dump(mode="json", exclude_defaults=True)
