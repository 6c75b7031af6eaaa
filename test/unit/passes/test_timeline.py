import dataclasses
import json
from xml.etree import ElementTree

import click
from helpers.passes import module_of

from mlirguard.flow.layout_in_time import timeline
from mlirguard.flow.timeline import Panel, Timeline
from mlirguard.report.timeline import svg as timeline_svg
from mlirguard.report.timeline import text as timeline_text


def timeline_of(body, before=""):
    text = f"!m = memref<32xf32>\n{before}\nfunc.func @entry(%x: !m, %n: index) {{\n{body}\nreturn\n}}"
    return timeline(module_of(text), "entry")


def two_buffers(first, second):
    return timeline_of(f"""
      %a = memref.alloc() : !m
      %b = memref.alloc() : !m
      memref.copy %x, %a : !m to !m
      memref.copy %x, %b : !m to !m
      memref.dealloc {first} : !m
      memref.dealloc {second} : !m""")


def pairs(lifetimes):
    return [(lifetimes.buffers[c.older].name, lifetimes.buffers[c.newer].name) for c in lifetimes.crossings]


def test_a_crossing_names_both_buffers_and_its_twin_has_none():
    assert pairs(two_buffers("%a", "%b")) == [("%a", "%b")]
    assert pairs(two_buffers("%b", "%a")) == []


def test_the_peak_counts_what_is_held_and_the_bound_what_is_needed():
    lifetimes = two_buffers("%b", "%a")
    assert (lifetimes.peak_bytes, lifetimes.lower_bound_bytes) == (256, 128)


def test_a_buffer_used_in_a_loop_is_needed_all_through_it():
    lifetimes = timeline_of("""
      %a = memref.alloc() : !m
      affine.for %i = 0 to %n {
        memref.copy %a, %x : !m to !m
        %b = bufferization.clone %x : !m to !m
        memref.dealloc %b : !m
      }
      memref.dealloc %a : !m""")
    assert lifetimes.lower_bound_bytes == 256
    assert [region.label for region in lifetimes.regions] == ["affine.for"]


def test_a_carried_buffer_crosses_its_successor_only_if_it_is_freed_after_it():
    def loop(*ops):
        return timeline_of(f"""
          %first = memref.alloc() {{mlirguard.heap}} : !m
          %last = affine.for %i = 0 to %n iter_args(%old = %first) -> !m {{
            {" ".join(ops)}
            affine.yield %new : !m
          }}
          memref.dealloc %last : !m""")

    allocate, free = "%new = memref.alloc() : !m", "memref.dealloc %old : !m"
    assert pairs(loop(allocate, free)) == [("%new", "%new")]
    assert pairs(loop(free, allocate)) == []


def test_each_call_has_buffers_of_its_own():
    make = "func.func private @make() -> !m { %made = memref.alloc() : !m\n return %made : !m }"
    once = (
        "%r{0} = func.call @make() : () -> !m\nmemref.copy %x, %r{0} : !m to !m\nmemref.dealloc %r{0} : !m\n"
    )
    lifetimes = timeline_of(once.format(0) + once.format(1), make)
    assert [(buffer.allocated, buffer.freed) for buffer in lifetimes.buffers] == [(0, 3), (4, 7)]


def test_results_of_two_calls_are_told_apart():
    make = "func.func private @make() -> !m { %made = memref.alloc() : !m\n return %made : !m }"
    calls = "%a = func.call @make() : () -> !m\n%b = func.call @make() : () -> !m\n"
    assert len(timeline_of(calls + "memref.dealloc %a : !m\nmemref.dealloc %b : !m", make).crossings) == 1
    assert len(timeline_of(calls + "memref.dealloc %b : !m\nmemref.dealloc %a : !m", make).crossings) == 0


def test_a_dynamic_size_is_left_out_and_said_to_be():
    lifetimes = timeline_of("%a = memref.alloc(%n) : memref<?xf32>\nmemref.dealloc %a : memref<?xf32>")
    assert not lifetimes.is_static
    assert "without the dynamic sizes" in timeline_text.render([Panel("before", lifetimes)], "m.mlir")


def test_a_timeline_survives_json():
    lifetimes = two_buffers("%a", "%b")
    assert Timeline.from_json(json.loads(json.dumps(lifetimes.to_json()))) == lifetimes


def test_the_users_text_is_only_ever_text():
    lifetimes = two_buffers("%a", "%b")
    odd = dataclasses.replace(lifetimes.buffers[1], name='<b a="&">\x1b', type="</svg>")
    panels = [Panel("<i>", dataclasses.replace(lifetimes, buffers=(lifetimes.buffers[0], odd)))]
    root = ElementTree.fromstring(timeline_svg.render(panels, '"><script>'))
    assert {element.tag.split("}")[1] for element in root.iter()} == {
        "svg",
        "rect",
        "text",
        "title",
        "path",
        "circle",
    }
    assert 'freed under <b a="&">?' in root.itertext()
    assert "\x1b" not in click.unstyle(timeline_text.render(panels, "m.mlir"))


def test_long_and_empty_timelines_are_drawn():
    many = timeline_of("".join(f"%b{k} = memref.alloc() : !m\n" for k in range(200)))
    panels = [Panel("many", many), Panel("none", timeline_of(""))]
    text = timeline_text.render(panels, "m.mlir", unicode=False)
    assert text.isascii() and "and 120 more buffers" in text and "no buffer is allocated" in text
    assert "and 50 more buffers" in ElementTree.fromstring(timeline_svg.render(panels)).itertext()
