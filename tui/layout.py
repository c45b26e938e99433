"""Where each pane goes. A small terminal shows fewer of them, rather than smaller ones."""

from typing import NamedTuple

from textual.geometry import Region

_THREE_COLUMNS = 110
_LEAST_SOURCE = 30
_LEAST_ROWS = 5
_ROOMY_HEIGHT = 26
_IMAGE_FRAME = 4  # Rows of border and read-out.


class Needs(NamedTuple):
    current: str
    zoomed: bool
    browsing: bool  # Where only one fits, the events and pipeline are wanted and not the source.
    debugging: bool
    tool_rows: int  # 0 if no tool is open.
    aspect: float  # The image's height over its width.
    figures: int  # The width of the columns beside the events.


def arrange(area: Region, needs: Needs) -> dict[str, Region]:
    """Panes that are left out are hidden."""
    if needs.zoomed:
        return {needs.current: area}
    if area.width >= _THREE_COLUMNS:
        return _wide(area, needs)
    places: dict[str, Region] = {}
    if needs.tool_rows and needs.current not in ("source", "variables"):
        area = _under(area, needs, places)
    if not area.height:
        return places
    share = 45 if needs.browsing and not needs.figures else 60
    main, side = area.split_vertical(area.width * share // 100)
    places |= _browser(main, needs) if needs.browsing else {"source": main}
    return places | _side(side, needs, needs.debugging or needs.current == "variables")


def _wide(area: Region, needs: Needs) -> dict[str, Region]:
    main, side = area.split_vertical(area.width * 68 // 100)
    places = _side(side, needs, True)
    if needs.tool_rows:
        main = _under(main, needs, places)
    if main.height:
        width = min(area.width * 25 // 100, 48) + needs.figures * needs.browsing
        left, places["source"] = main.split_vertical(min(width, main.width - _LEAST_SOURCE))
        places |= _browser(left, needs)
    return places


def _under(area: Region, needs: Needs, places: dict[str, Region]) -> Region:
    """Puts the tool at the bottom, and returns what is left. A long one may take it all."""
    rows = min(needs.tool_rows, area.height if needs.current == "tool" else area.height * 2 // 5)
    left = area.height - rows
    rest, places["tool"] = area.split_horizontal(left if left >= _LEAST_ROWS else 0)
    return rest


def _browser(area: Region, needs: Needs) -> dict[str, Region]:
    if area.height < _ROOMY_HEIGHT // 2:
        return {"pipeline" if needs.current == "pipeline" else "events": area}
    squeezed = needs.current == "pipeline" and area.height < _ROOMY_HEIGHT
    events, pipeline = area.split_horizontal(area.height // (3 if squeezed else 2))
    return {"events": events, "pipeline": pipeline}


def _side(area: Region, needs: Needs, with_variables: bool) -> dict[str, Region]:
    if not with_variables:
        return {"image": area}
    if area.height < _ROOMY_HEIGHT // 2:
        return {"image" if needs.current == "image" else "variables": area}
    wanted = round((area.width - 2) * needs.aspect / 2) + _IMAGE_FRAME
    most = area.height * (45 if needs.debugging and needs.current != "image" else 65) // 100
    image, variables = area.split_horizontal(max(_IMAGE_FRAME + 3, min(wanted, most)))
    return {"image": image, "variables": variables}
