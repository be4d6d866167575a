"""The dialogs that set the server's address, and name a model to pull."""

import re
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from llm_lattice_tui.app.model_rows import Address
from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.app.shared import in_background
from llm_lattice_tui.app.terminal import keys_wait_for
from llm_lattice_tui.app.widgets.lists import ChoiceList
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.llm.addresses import split_login
from llm_lattice_tui.llm.apis import APIS

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.probing.targets import Target

SERVERS = {"ollama": "Ollama", "openai": "llama-server, vLLM, LM Studio and others with that API"}
ADDRESS = re.compile(r"https?://[^\s/:]\S*|[^\s/]+:\d+(/\S*)?")
NO_ADDRESS = "That is no address. Write HOST:PORT, as in gpu-box:11434, or a URL with http(s)://"
HIDDEN = "The address is hidden, since it may hold a password or a key."
PULL = (
    "Ollama downloads the model to the server's disk, which can take many gigabytes. "
    "A model that it has already is left as it is."
)


def _may_hold_a_secret(address: str) -> bool:
    return "@" in address or "?" in address


def _models_at(address: Address) -> list["Target"]:
    from llm_lattice_tui.crowd.probing.catalogue import server_models

    (host,) = address.hosts
    if not ADDRESS.fullmatch(split_login(host)[0]):
        raise InputError(NO_ADDRESS)
    try:
        return server_models(*address)
    except InputError as error:
        # The complaint about a malformed address quotes it.
        if _may_hold_a_secret(host) and "no server address" in str(error):
            raise InputError(NO_ADDRESS) from None
        raise


class AddressScreen(Dialog[tuple[Address, list["Target"]]]):
    """Returns an address at which a server has answered, and that server's models."""

    AUTO_FOCUS = "Input"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-address"),
        Binding("down", "choose(1)", "Next API", id="next-api"),
        Binding("up", "choose(-1)", "Previous API", id="previous-api"),
    ]

    def __init__(self, api: str) -> None:
        super().__init__()
        self._first_api = api

    def compose(self) -> ComposeResult:
        lines = (Content.assemble((f"{api:8}", "bold"), SERVERS[api]) for api in APIS)
        choices = ChoiceList(*lines, compact=True)
        choices.can_focus, choices.highlighted = False, [*APIS].index(self._first_api)
        with framed(Vertical(), "The server's address", "↑↓ API · enter connect"):
            yield choices
            yield Input(placeholder="HOST:PORT, or a URL", compact=True, select_on_focus=False)
            yield Static(id="outcome")

    @property
    def _api(self) -> str:
        return [*APIS][self.query_one(OptionList).highlighted or 0]

    def action_choose(self, by: int) -> None:
        self.query_one(OptionList).highlighted = ([*APIS].index(self._api) + by) % len(APIS)

    @on(Input.Changed)
    @on(OptionList.OptionHighlighted)
    def _edited(self) -> None:
        # An answer from the earlier address must not pass for one from this.
        self.workers.cancel_group(self, "connect")
        field = self.query_one(Input)
        field.password = _may_hold_a_secret(field.value)
        lasting = f"It holds until you quit. To make it last, set {APIS[self._api].host}."
        self.say(f"{HIDDEN} {lasting}" if field.password else lasting, "dim")

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        keys_wait_for(self._connect(Address(self._api, (event.value.strip(),))))

    @work(exclusive=True, group="connect")
    async def _connect(self, address: Address) -> None:
        self.say("Asking the server for its models…", "dim")
        try:
            models = await in_background(partial(_models_at, address))
        except LatticeError as error:
            self.say(str(error), "$error")
            return
        self.dismiss((address, models))


class PullScreen(Dialog[str]):
    """Returns the name of a model to download."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-pull"),
    ]

    def __init__(self, model: str) -> None:
        super().__init__()
        self._model = model

    def compose(self) -> ComposeResult:
        example = "its name, such as llama3.1:8b"
        with framed(Vertical(), "Pull a model", "enter pull"):
            yield Input(self._model, example, compact=True, select_on_focus=False)
            yield Static(Content.styled(PULL, "dim"), id="outcome")

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        if len(words := event.value.split()) == 1:
            self.dismiss(words[0])
        else:
            self.say("Give one model's name, without spaces, such as llama3.1:8b.", "$error")
