import io
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlirguard.inputs.data_files import conform_arrays, encode_arrays, load_arrays
from mlirguard.ir.bindings import context, ir
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.types import dtype_of
from mlirguard.model.scope import Scope
from mlirguard.support.errors import InputError, Unsupported

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def types(*texts):
    return [ir.Type.parse(text, context()) for text in texts]


def load(tmp_path, data, *texts):
    path = tmp_path / "data.npz"
    path.write_bytes(data)
    return load_arrays(path, types(*texts), "argument")


def saved(save, *arrays, **named):
    buffer = io.BytesIO()
    save(buffer, *arrays, **named)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "element", ["i1", "i8", "ui16", "index", "f16", "bf16", "f8E5M2", "f8E4M3FN", "complex<f64>"]
)
def test_every_type_survives_a_round_trip(tmp_path, element):
    array = MATRIX.astype(dtype_of(types(element)[0]))
    whole, scalar = load(tmp_path, encode_arrays([array.T, array[1, 1]]), f"tensor<3x?x{element}>", element)
    assert whole.dtype == scalar.dtype == array.dtype
    assert np.array_equal(whole, array.T) and scalar.shape == () and scalar == array[1, 1]


def test_arrays_count_by_number_and_not_by_spelling(tmp_path):
    data = saved(np.savez, **{f"arr_{n}": np.int32(n) for n in reversed(range(12))})
    assert [int(array) for array in load(tmp_path, data, *["i32"] * 12)] == list(range(12))


def load_named(tmp_path, *arrays, **named):
    module = parse("func.func @f(%x: i64, %y: i64,\n %z: i64) { return }")
    np.savez(tmp_path / "data.npz", *arrays, **named)
    values = Scope(module, "f").arguments
    return load_arrays(tmp_path / "data.npz", [v.type for v in values], "argument", values=values)


@pytest.mark.parametrize(
    "named",
    [
        {"z": 2, "x": 0, "y": 1},
        {"%y": 1, "%z": 2, "%x": 0},
        {"z": 2, "y": 1, "arr_0": 0},
        {"c": 0, "b": 1, "a": 2},
        {"first": 0, "y": 1, "last": 2},
    ],
)
def test_the_arguments_names_decide_the_order_and_other_names_do_not(tmp_path, named):
    assert load_named(tmp_path, **named) == [0, 1, 2]


def test_names_that_contradict_the_order_saved_must_be_complete(tmp_path):
    with pytest.raises(InputError, match=r"has no array z, and y is saved out of .* name the arrays x, y, z"):
        load_named(tmp_path, y=1, x=0, zed=2)


def test_f8_as_numpy_saves_it_is_read_as_its_own_type_only(tmp_path):
    array = MATRIX.T.astype(ml_dtypes.float8_e5m2)
    (found,) = load(tmp_path, saved(np.savez, array), "tensor<3x2xf8E5M2>")
    assert found.dtype == array.dtype and np.array_equal(found, array)
    with pytest.raises(InputError, match="has the type float8_e5m2"):
        load(tmp_path, saved(np.savez, array), "tensor<3x2xf8E4M3FN>")


@pytest.mark.parametrize(
    ("type_", "exact", "inexact"),
    [
        ("f32", 0.5, 0.1),
        ("f32", 1 << 24, (1 << 24) + 1),
        ("f64", 1 << 53, (1 << 53) + 1),
        ("f16", np.inf, 1e6),
        ("f8E4M3FN", np.nan, np.inf),
        ("tensor<2xbf16>", [1.5, -3], [1.5, 257]),
        ("complex<f32>", 1 + 0.5j, 1 + 0.1j),
        ("i32", 3.0, 3.5),
        ("i32", -(1 << 31), 1 << 32),
        ("index", 7.0, np.nan),
        ("ui8", 255, -1),
        ("i1", 1, 2),
    ],
)
def test_python_numbers_are_converted_where_that_is_exact(tmp_path, type_, exact, inexact):
    (array,) = load(tmp_path, saved(np.savez, exact), type_)
    assert array.dtype == dtype_of(types(type_)[0])
    assert np.array_equal(array.astype(complex), exact, equal_nan=True)
    with pytest.raises(InputError, match=r"argument 0 has the type .* cannot hold exactly"):
        load(tmp_path, saved(np.savez, inexact), type_)


@pytest.mark.parametrize(
    "data",
    [
        saved(np.save, MATRIX),
        saved(np.savez_compressed, MATRIX),
        saved(np.savez, weights=MATRIX),
        saved(np.savez, MATRIX.astype(">f4")),
        saved(np.savez, np.asfortranarray(MATRIX)),
    ],
    ids=["npy", "compressed", "named", "big-endian", "column-major"],
)
def test_ordinary_files_are_read(tmp_path, data):
    (array,) = load(tmp_path, data, "memref<*xf32>")
    assert array.dtype == np.float32 and np.array_equal(array, MATRIX)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"1, 2, 3", "is not an .npz or .npy file"),
        (saved(np.savez, MATRIX)[:-30], "damaged or cut short"),
        (saved(np.save, MATRIX)[:-4], "damaged or cut short"),
        (saved(np.savez, MATRIX, MATRIX), "holds 2 arrays, for 1 argument"),
        (saved(np.savez, arr_1=MATRIX), "has no array arr_0"),
        (saved(np.savez, MATRIX.T), r"has the shape 3x2, which does not fit tensor<2x3xf32>"),
        (saved(np.savez, MATRIX.astype(complex)), "type complex128, but tensor<2x3xf32> needs float32"),
        (saved(np.savez, MATRIX.astype(np.int32)), "has the type int32"),
        (saved(np.savez, MATRIX.astype(object)), "pickled objects, which are never loaded"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_a_message(tmp_path, data, message):
    with pytest.raises(InputError, match=f"data.npz: .*{message}"):
        load(tmp_path, data, "tensor<2x3xf32>")


@pytest.mark.parametrize("name", ["missing.npz", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read"):
        load_arrays(tmp_path / name, [], "argument")


def test_a_huge_array_is_refused_by_its_header(tmp_path):
    header = {"descr": "<f4", "fortran_order": False, "shape": (10**12,)}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("arr_0.npy", saved(np.lib.format.write_array_header_1_0, header))
    with pytest.raises(Unsupported, match="--max-tensor-bytes"):
        load(tmp_path, buffer.getvalue(), "tensor<?xf32>")


def test_integers_have_no_sign_but_a_width(tmp_path):
    assert load(tmp_path, saved(np.savez, np.uint8(255)), "i8") == [-1]
    assert load(tmp_path, saved(np.savez, np.int8(-8)), "i4") == [-8]
    with pytest.raises(InputError, match="outside -8 to 7"):
        load(tmp_path, saved(np.savez, np.int8(8)), "i4")


@settings(max_examples=150, derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from([np.save, np.savez, np.savez_compressed]),
    st.integers(0, 400),
    st.binary(min_size=1, max_size=3),
)
def test_damage_gives_an_array_or_a_message(tmp_path_factory, save, place, noise):
    data = bytearray(saved(save, MATRIX))
    place %= len(data)
    data[place : place + len(noise)] = noise
    try:
        (array,) = load(tmp_path_factory.getbasetemp(), bytes(data), "tensor<2x3xf32>")
    except InputError as error:
        assert "data.npz: " in str(error)
    else:
        assert array.shape == (2, 3)


def test_arrays_in_memory_keep_their_strides_and_numbers_get_their_type():
    view, count, factor = conform_arrays(
        [MATRIX.T, 3, 0.5], types("tensor<3x2xf32>", "index", "bf16"), "argument"
    )
    assert view.strides == MATRIX.T.strides
    assert (count.dtype, factor.dtype) == (np.int64, ml_dtypes.bfloat16)


@pytest.mark.parametrize(
    ("value", "type_"),
    [
        (1.5, "i32"),
        (300, "i8"),
        ("3", "f32"),
        (None, "f32"),
        ([[1], [1, 2]], "tensor<?x?xi32>"),
        (MATRIX, "tensor<2x3xf16>"),
    ],
)
def test_values_in_memory_that_do_not_fit(value, type_):
    with pytest.raises(InputError, match="argument 0"):
        conform_arrays([value], types(type_), "argument")
