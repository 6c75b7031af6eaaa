"""Seeded random tensor programs with loops, branches and calls."""

import random

_HEADER = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %rows = arith.addi %n0, %c1 : index"""
_SCALARS = "%f0, %f1, %n0, %n1"


def random_program(seed, dynamic=False, size=4):
    """`@entry(i1, i1, index, index, T, T)`, where T is 4x4 or, if `dynamic`, ?x4 with at least 4 rows."""
    return _Writer(random.Random(seed), "tensor<?x4xf32>" if dynamic else "tensor<4x4xf32>", size).module()


class _Writer:
    def __init__(self, rng, type_, size):
        self.rng, self.type, self.size = rng, type_, size
        self.lines, self.count, self.helpers = [], 0, []

    def module(self):
        for number in range(self.rng.choice([0, 0, 1, 2])):
            results = self.rng.randint(1, 2)
            self.function(f"private @helper{number}", results, depth=2)
            self.helpers.append((f"@helper{number}", results))
        self.function("@entry", self.rng.randint(1, 2), depth=3)
        return "\n".join(self.lines) + "\n"

    def function(self, name, results, depth):
        arguments = f"%f0: i1, %f1: i1, %n0: index, %n1: index, %a0: {self.type}, %a1: {self.type}"
        self.emit(f"func.func {name}({arguments}) -> ({self.types(results)}) {{{_HEADER}")
        values = self.block(["%a0", "%a1"], depth, self.size)
        last = values[-1]
        for value in self.rng.sample(values, min(len(values), self.rng.randint(0, 4))):
            last = self.binary(last, value, self.empty(last))
        self.emit(f"return {', '.join([last, *self.pick(values, results - 1)])} : {self.types(results)}\n}}")

    def block(self, values, depth, most=3):
        values = list(values)
        simple = [self.fresh, self.fresh, self.in_place, self.row, self.dynamic_temporary]
        nested = [self.branch, self.branch, self.loop, self.loop, self.while_loop, self.switch, self.region]
        kinds = simple + [self.call] * 2 * bool(self.helpers) + [*nested, self.forall] * bool(depth)
        for _ in range(self.rng.randint(1, most)):
            values += self.rng.choice(kinds)(values, depth - 1)
        return values

    def fresh(self, values, _):
        left, right = self.pick(values, 2)
        return [self.binary(left, right, self.empty(left))]

    def in_place(self, values, _):
        return [self.binary(*self.pick(values, 3))]

    def row(self, values, _):
        source, target = self.pick(values, 2)
        return [self.insert_row(self.row_of(source, self.rng.randrange(4)), target)]

    def dynamic_temporary(self, values, _):
        type_ = "tensor<?x4xf32>"
        number = self.define(f"arith.constant {self.rng.randint(1, 9)}.0 : f32")
        empty = self.define(f"tensor.empty(%rows) : {type_}")
        filled = self.define(f"linalg.fill ins({number} : f32) outs({empty} : {type_}) -> {type_}")
        doubled = self.binary(filled, filled, self.define(f"tensor.empty(%rows) : {type_}"), type_)
        return [self.insert_row(self.row_of(doubled, "%n0", type_), *self.pick(values, 1))]

    def call(self, values, _):
        name, count = self.rng.choice(self.helpers)
        results = self.names(count)
        self.emit(f"{', '.join(results)} = func.call {name}({_SCALARS}, {', '.join(self.pick(values, 2))})")
        self.emit(f"  : (i1, i1, index, index, {self.types(2)}) -> ({self.types(count)})")
        return results

    def branch(self, values, depth):
        test = f"arith.cmpi {self.rng.choice(['eq', 'ne', 'ult'])}, {self.number()}, %c{self.rng.randint(0, 2)} : index"
        condition = self.define(test) if self.rng.random() < 0.5 else self.rng.choice(["%f0", "%f1"])
        return self.alternatives(f"scf.if {condition}", ["", "else"], values, depth)

    def switch(self, values, depth):
        return self.alternatives(
            f"scf.index_switch {self.number()}", ["case 0", "case 2", "default"], values, depth
        )

    def region(self, values, depth):
        return self.alternatives("scf.execute_region", [""], values, depth)

    def alternatives(self, head, sides, values, depth):
        results = self.names(self.rng.randint(1, 2))
        types = self.types(len(results))
        self.emit(f"{', '.join(results)} = {head} -> {types if 'switch' in head else f'({types})'}")
        for side in sides:
            self.emit(f"{side} {{")
            inner = self.block(values, depth) if self.rng.random() < 0.8 else values
            self.emit(f"scf.yield {', '.join(self.pick(inner, len(results)))} : {types}\n}}")
        return results

    def loop(self, values, depth):
        count = self.rng.randint(1, 3)
        results, carried, (step,) = self.names(count), self.names(count), self.names(1)
        self.emit(f"{', '.join(results)} = scf.for {step} = %c0 to {self.number()} step %c1")
        self.emit(f"  iter_args({self.bind(carried, values)}) -> ({self.types(count)}) {{")
        inner = self.block(values + carried, depth)
        self.emit(f"scf.yield {', '.join(self.pick(inner, count))} : {self.types(count)}\n}}")
        return results

    def while_loop(self, values, depth):
        count = self.rng.randint(1, 2)
        results, carried, (step, last) = self.names(count), self.names(count), self.names(2)
        types = f"index, {self.types(count)}"
        self.emit(f"{last}, {', '.join(results)} = scf.while ({step} = %c0, {self.bind(carried, values)})")
        self.emit(f"  : ({types}) -> ({types}) {{")
        more = self.define(f"arith.cmpi ult, {step}, {self.number()} : index")
        self.emit(f"scf.condition({more}) {step}, {', '.join(carried)} : {types}\n}} do {{")
        self.emit(f"^bb0({step}: index, {', '.join(f'{name}: {self.type}' for name in carried)}):")
        inner = self.block(values + carried, depth)
        following = self.define(f"arith.addi {step}, %c1 : index")
        self.emit(f"scf.yield {following}, {', '.join(self.pick(inner, count))} : {types}\n}}")
        return results

    def forall(self, values, _):
        result, shared, index = self.names(3)
        self.emit(
            f"{result} = scf.forall ({index}) in (4) shared_outs({self.bind([shared], values)}) -> ({self.type}) {{"
        )
        (whole,) = self.fresh(values, 0)
        rows = self.row_of(whole, index), self.row_of(*self.pick(values, 1), index)
        row = self.binary(*rows, self.define("tensor.empty() : tensor<1x4xf32>"), "tensor<1x4xf32>")
        self.emit(f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {row} into {shared}")
        self.emit(f"  [{index}, 0] [1, 4] [1, 1] : tensor<1x4xf32> into {self.type} }}\n}}")
        return [result]

    def binary(self, left, right, out, type_=None):
        type_, name = type_ or self.type, self.rng.choice(["add", "sub", "sub", "min", "max"])
        return self.define(
            f"linalg.{name} ins({left}, {right} : {type_}, {type_}) outs({out} : {type_}) -> {type_}"
        )

    def empty(self, like):
        rows = self.define(f"tensor.dim {like}, %c0 : {self.type}") if "?" in self.type else ""
        return self.define(f"tensor.empty({rows}) : {self.type}")

    def row_of(self, value, index, type_=None):
        return self.define(
            f"tensor.extract_slice {value}[{index}, 0] [1, 4] [1, 1] : {type_ or self.type} to tensor<1x4xf32>"
        )

    def insert_row(self, row, target):
        place = f"[{self.rng.randrange(4)}, 0] [1, 4] [1, 1]"
        return self.define(
            f"tensor.insert_slice {row} into {target}{place} : tensor<1x4xf32> into {self.type}"
        )

    def bind(self, names, values):
        return ", ".join(
            f"{name} = {value}" for name, value in zip(names, self.pick(values, len(names)), strict=True)
        )

    def pick(self, values, count):
        """Mostly recent ones."""
        return self.rng.choices(values, [1.5**place for place in range(len(values))], k=count)

    def number(self):
        return self.rng.choice(["%n0", "%n1"])

    def types(self, count):
        return ", ".join([self.type] * count)

    def names(self, count):
        self.count += count
        return [f"%v{number}" for number in range(self.count - count, self.count)]

    def define(self, op):
        (name,) = self.names(1)
        self.emit(f"{name} = {op}")
        return name

    def emit(self, line):
        self.lines.append(line)
