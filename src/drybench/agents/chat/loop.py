"""One conversation, in any lab: the model experiments and runs code in turns, then submits."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, PositiveInt

from drybench.agents.chat.reply import Action, Block, ReplyError, read_action, read_blocks, submitted_block
from drybench.agents.contract import Context, Python, method
from drybench.agents.prompts import PromptSettings
from drybench.agents.toolbox import Toolbox, toolbox_for
from drybench.errors import ExperimentError, InvalidSubmission
from drybench.labs.open_lab import OpenLab
from drybench.labs.templates import Templates

PROMPTS = Path(__file__).parent / "prompts"
_MAX_ERROR_CHARS = 4000


class ChatSettings(PromptSettings):
    code: bool = True
    """Whether the model may run Python between experiments."""
    thoughts: bool = True
    """Whether it is asked to write its reasoning down."""
    one_shot: bool = False
    """Answer from prior knowledge, with no experiment and no analysis."""
    toolbox: bool = False
    """Offer the reference scientist's fitting routines to its code."""
    early_retries: Literal["all_remaining_turns", "eval_debug_rounds"] = "all_remaining_turns"
    """How many retries follow a submission that fails before the last turn."""
    max_observation_chars: PositiveInt = 40_000
    max_output_chars: PositiveInt = 10_000
    code_memory_mb: int = Field(default=4096, ge=256)


@method(settings=ChatSettings, roles=("main",), version="1", converses=True, runs_code=True, prompts=PROMPTS)
def solve(lab: OpenLab, context: Context) -> str:
    return Chat(lab, context).play()


class Chat:
    def __init__(self, lab: OpenLab, context: Context) -> None:
        self.lab = lab
        self.context = context
        self.settings: ChatSettings = context.settings
        self.may_run_code = self.settings.code and not self.settings.one_shot
        self.toolbox: Toolbox | None = toolbox_for(lab.name) if self.settings.toolbox and self.may_run_code else None
        self.acting_turns = 0 if self.settings.one_shot else lab.protocol.max_iterations + lab.protocol.extra_turns
        self.experiments: list[str] = []
        self.variables: list[str] = []
        self.prompts = Templates(
            self.settings.prompts,
            PROMPTS,
            lab.prompts,
            brief=lab.brief,
            protocol=lab.protocol,
            code=self.may_run_code,
            thoughts=self.settings.thoughts,
            one_shot=self.settings.one_shot,
            acting_turns=self.acting_turns,
            max_output_chars=self.settings.max_output_chars,
            toolbox=self.toolbox,
        )

    @property
    def python(self) -> Python:
        helpers = [self.toolbox.module] if self.toolbox else []
        return self.context.sandbox(self.settings.code_memory_mb, self.settings.max_output_chars, helpers)

    def play(self) -> str:
        conversation = self.context.model().conversation(self.prompts.render("chat_system"))
        retries = self.lab.protocol.eval_debug_rounds
        last_turn = (self.lab.protocol.extra_turns if self.settings.one_shot else self.acting_turns) + retries
        message = self.prompts.render("chat_opening")
        submitting = False
        turn = 0
        while True:
            reply = conversation.say(message)
            blocks = read_blocks(reply.text)
            if not submitting and (turn >= self.acting_turns or submitted_block(blocks)):
                submitting = True
                if self.settings.early_retries == "eval_debug_rounds":
                    last_turn = turn + retries
            shared = {"turn": turn + 1, "cut": reply.ending == "length"}
            if submitting:
                submission, error = self.submit(blocks)
                if error is None:
                    return submission
                if turn >= last_turn:
                    raise InvalidSubmission(error)
                message = self.prompts.render("chat_retry", error=error, tries=last_turn - turn, **shared)
            else:
                message = self.prompts.render("chat_observation", **self.act(blocks, turn), **shared)
            turn += 1

    def act(self, blocks: list[Block], turn: int) -> dict[str, Any]:
        """Run what the reply asks for, and give the values of the observation's template."""
        shown: dict[str, Any] = dict.fromkeys(("parse_error", "experiment", "experiment_error", "result"))
        action = Action()
        try:
            action = read_action(blocks)
        except ReplyError as error:
            shown["parse_error"] = str(error)
        if action.experiment is not None:
            try:
                shown["experiment"] = self.experiment(action.experiment, f"iteration_{turn}")
            except ExperimentError as error:
                shown["experiment_error"] = str(error)[:_MAX_ERROR_CHARS]
        if action.code is not None and self.may_run_code:
            shown["result"] = self.python.run(action.code)
            self.variables = shown["result"].variables
        return shown | {
            "code_refused": action.code is not None and not self.may_run_code,
            "ignored_blocks": action.ignored_blocks,
            "turns_left": self.acting_turns - turn - 1,
            "budget_left": self.lab.remaining,
            "experiments": self.experiments,
            "variables": self.variables,
        }

    def experiment(self, request: dict[str, Any], name: str) -> dict[str, Any]:
        observation = self.lab.experiment(request)
        self.experiments.append(name)
        if self.may_run_code or self.lab.submission_variable:
            self.python.add_experiment(name, observation)
        table = self.lab.display(observation, self.settings.max_observation_chars)
        return {"name": name, "rows": len(observation), "columns": observation.shape[1], "table": table}

    def submit(self, blocks: list[Block]) -> tuple[str, str | None]:
        """The submission, and what is wrong with it."""
        variable = self.lab.submission_variable
        likely = [block for block in blocks if block.is_python] if variable else []
        block = submitted_block(blocks) or next(iter(likely or blocks), None)
        if block is None:
            return "", "The reply holds no complete fenced block."
        submission = block.text
        if variable and (block.is_python or (not block.tag and variable in block.text)):
            result = self.python.run(block.text, variable)
            if result.error:
                return "", f"{result.output}\n{result.error}".strip()
            if not isinstance(result.value, str):
                return "", f"The code must leave a string in `{variable}`."
            submission = result.value
        return submission, self.context.step("check", lambda: self.objection(submission))

    def objection(self, submission: str) -> str | None:
        try:
            self.lab.check(submission)
        except InvalidSubmission as error:
            return str(error)[:_MAX_ERROR_CHARS]
        return None
