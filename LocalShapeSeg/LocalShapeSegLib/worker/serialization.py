"""Serialization of models and surfaces to bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import localshapeseg
from localshapeseg.errors import InputError


def pack_model(model: "localshapeseg.Model") -> bytes:
    with TemporaryDirectory() as directory:
        model.save(path := Path(directory, "model.lss"))
        return path.read_bytes()


@contextmanager
def write_temporary_model(data: bytes) -> Iterator[Path]:
    with TemporaryDirectory() as directory:
        (path := Path(directory, "model.lss")).write_bytes(data)
        yield path


def unpack_model(data: bytes) -> "localshapeseg.Model":
    with write_temporary_model(data) as path:
        try:
            return localshapeseg.load(path)
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ")) from error


def pack_surface(surface: Any) -> bytes:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    writer = vtkXMLPolyDataWriter()
    writer.SetInputData(surface)
    writer.SetCompressorTypeToNone()
    writer.WriteToOutputStringOn()
    writer.Write()
    return writer.GetOutputString().encode()


def unpack_surface(data: bytes) -> Any:
    from vtkmodules.vtkIOXML import vtkXMLPolyDataReader

    reader = vtkXMLPolyDataReader()
    reader.ReadFromInputStringOn()
    reader.SetInputString(data.decode())
    reader.Update()
    return reader.GetOutput()
