from textual import events
from textual.widgets import OptionList


class ChoiceList(OptionList):
    """Textual's list, without the two crashes that it has when lines change or have no room."""

    def on_click(self, event: events.Click) -> None:
        # The line may have gone since it was drawn.
        if event.style.meta.get("option", -1) >= self.option_count:
            event.prevent_default()

    def action_page_up(self) -> None:
        if self.scrollable_content_region:
            super().action_page_up()  # type: ignore[no-untyped-call]

    def action_page_down(self) -> None:
        if self.scrollable_content_region:
            super().action_page_down()  # type: ignore[no-untyped-call]
