"""Errors. `KnockonError` is the one exception that the API raises on purpose."""


class KnockonError(Exception):
    """No valid analysis was made. `problem` says why, and `remedy` what to do about it."""

    def __init__(self, problem: str, remedy: str = "") -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.problem}\n{self.remedy}" if self.remedy else self.problem


class StageError(Exception):
    """A fault in knockon itself, on its way from a worker to the Session."""

    def __init__(self, stage: str, module: str, error: str, commit: str = "") -> None:
        super().__init__(stage, module, error, commit)
        self.commit = commit  # in a history
        self.stage = stage
        self.module = module
        self.error = error
