"""An engine that also takes and gives arrays as the module that it was compiled from does."""

from dataclasses import dataclass
from typing import Self

from ._arrays import Array
from ._batch import Fields
from ._engine import Engine, Points
from ._errors import Error
from .reports import Port


@dataclass(frozen=True)
class Layout:
    """Of one of a module's tensors."""

    shape: tuple[int, ...]
    per_point: bool
    channels_first: bool = False
    has_channels: bool = True

    @classmethod
    def of(cls, tensor: Array, port: Port) -> Self:
        shape = tuple(tensor.shape)
        if not port.per_point:
            return cls(shape, per_point=False)
        if len(shape) in (2, 3) and shape[-1] == shape[-2] == port.channels:
            raise Error(
                f"either axis of {list(shape)} may be the points; give an example of another size"
            )
        if (
            len(shape) in (2, 3)
            and port.channels in shape[-2:]
            and (port.channels > 1 or len(shape) == 3 or shape[-1] == 1)
        ):
            return cls(shape, per_point=True, channels_first=shape[-1] != port.channels)
        if len(shape) < 3 and port.channels == 1:
            return cls(shape, per_point=True, has_channels=False)
        raise Error(
            f"compile cannot check {port.name!r} of {list(shape)} against the module; "
            "use torch.onnx.export and pointmill.load"
        )

    @property
    def point_axis(self) -> int:
        return len(self.shape) - (2 if self.has_channels and not self.channels_first else 1)

    def to_rows(self, array: Array) -> Array:
        """With the channels last."""
        if not self.has_channels:
            return array[..., None]
        return array.swapaxes(-1, -2) if self.channels_first else array

    def from_rows(self, array: Array, has_clouds: bool) -> Array:
        if not self.per_point:
            return array.reshape((len(array), *self.shape[1:]) if has_clouds else self.shape)
        return self.to_rows(array) if self.has_channels else array[..., 0]


class ModuleEngine(Engine):
    _layouts: tuple[dict[str, Layout], list[Layout]]

    def __call__(
        self,
        points: Points,
        offset: Array | None = None,
        *,
        batch: Array | None = None,
        inputs: Fields | None = None,
        out: Array | None = None,
    ) -> Array:
        return self._run(points, offset, batch, inputs, out, 1)[0]

    def _run(
        self,
        points: Array,
        offset: Array | None,
        batch: Array | None,
        inputs: Fields | None,
        out: Array | None,
        count: int,
    ) -> list[Array]:
        given, made = self._layouts
        own, channels = given[self.inputs[0].name], self.inputs[0].channels
        shape = tuple(getattr(points, "shape", ()))
        is_ragged = offset is not None or batch is not None
        if (
            is_ragged
            or len(shape) != len(own.shape)
            or shape[-2 if own.channels_first else -1] != channels
        ):
            return super()._run(points, offset, batch, inputs, out, count)
        if own.channels_first and shape[-1] == channels:
            raise Error(f"either axis of {list(shape)} may be the points; give a list of clouds")
        others = {
            name: given[name].to_rows(array) if name in given else array
            for name, array in (inputs or {}).items()
        }
        room = None if out is None else made[0].to_rows(out)
        results = super()._run(own.to_rows(points), None, None, others, room, count)
        has_clouds = len(shape) == 3
        # A module may have squeezed away the axis of a single cloud.
        return [
            layout.from_rows(result, has_clouds)
            if not has_clouds or layout.shape[:1] == own.shape[:1]
            else result
            for result, layout in zip(results, made, strict=False)
        ]
