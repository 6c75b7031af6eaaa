"""Random bufferized programs. Each is correct unless it is generated with edits, which may break it."""

import random

T = "memref<4xf32>"
PARAMETERS = f"%f0: i1, %f1: i1, %n0: index, %n1: index, %in: {T}"
_SIGNATURE = f"i1, i1, index, index, {T}"
_PRELUDE = [
    *(f"%c{i} = arith.constant {i} : index" for i in range(4)),
    "%true = arith.constant true",
    "%false = arith.constant false",
    "%one = arith.constant 1.0 : f32",
]
_OPPOSITES = {"eq": "ne", "ne": "eq", "ult": "uge", "uge": "ult", "ugt": "ule", "sle": "sgt"}


def random_program(seed, edits=0, depth=3):
    """The text of a module with @entry(%f0, %f1, %n0, %n1, %in)."""
    frees = _Writer(seed, depth, ()).module()[1]
    chosen = random.Random(seed).sample(range(frees), min(edits, frees))
    return _Writer(seed, depth, chosen).module()[0]


class _Writer:
    def __init__(self, seed, depth, edited):
        self.random = random.Random(seed)
        # Edits draw from a stream of their own, so that the rest of the program stays the same.
        self.edit_random = random.Random(-seed)
        self.depth = depth
        self.edited = edited
        self.frees = self.names = 0
        self.functions = []
        self.lines = []
        self.buffers, self.numbers = ["%in"], ["%n0", "%n1"]

    def module(self):
        self.lines += _PRELUDE
        self.temporary()
        self.block()
        entry = "\n".join([f"func.func @entry({PARAMETERS}) {{", *self.lines, "return", "}"])
        return "\n".join([*self.functions, entry]), self.frees

    def name(self):
        self.names += 1
        return f"%v{self.names}"

    def define(self, op):
        name = self.name()
        self.lines.append(f"{name} = {op}")
        return name

    def alloc(self):
        buffer = self.define(f"memref.alloc() : {T}")
        self.use(buffer)
        return buffer

    def use(self, buffer=None):
        self.lines.append(f"memref.store %one, {buffer or self.random.choice(self.buffers)}[%c1] : {T}")

    def flags(self, rng=None):
        """A flag and its opposite, computed apart."""
        rng = rng or self.random
        if rng.random() < 0.4:
            flag = rng.choice(["%f0", "%f1"])
            return flag, self.define(f"arith.xori {flag}, %true : i1")
        number, other = rng.choice(self.numbers), rng.choice(["%c0", "%c1", "%c2", "%n1"])
        if rng.random() < 0.15:
            number = self.define(f"arith.{rng.choice(['remui', 'addi', 'muli'])} {number}, %c2 : index")
        predicates = rng.choice(list(_OPPOSITES.items()))
        return [self.define(f"arith.cmpi {predicate}, {number}, {other} : index") for predicate in predicates]

    def block(self, buffers=(), numbers=()):
        outer = self.buffers, self.numbers
        self.buffers, self.numbers = [*self.buffers, *buffers], [*self.numbers, *numbers]
        self.depth -= 1
        for _ in range(self.random.randint(1, 2) if self.depth >= 0 else 0):
            self.random.choice(_STATEMENTS)(self)
        self.depth += 1
        self.use()
        self.buffers, self.numbers = outer

    def free(self, buffer, flag=None, others=()):
        """The one place where edits are planted."""
        self.frees += 1
        rng = self.edit_random
        edit = (
            rng.choice(["drop", "twice", "other", "guard", "guard", "use"])
            if self.frees - 1 in self.edited
            else ""
        )
        buffer = rng.choice([*self.buffers, *others, *others]) if edit == "other" else buffer
        flag = self.flags(rng)[0] if edit == "guard" else flag
        for _ in range({"drop": 0, "twice": 2}.get(edit, 1)):
            free = f"memref.dealloc {buffer} : {T}"
            self.lines.append(f"scf.if {flag} {{\n{free}\n}}" if flag else free)
        if edit == "use":
            self.use(buffer)

    def free_all(self, buffers):
        """Newest first."""
        order = buffers[::-1]
        if self.frees in self.edited and self.edit_random.random() < 0.5:
            order = buffers
            self.edited = [edit for edit in self.edited if edit != self.frees]
        for buffer in order:
            self.free(buffer, others=buffers)

    def bound(self):
        return self.random.choice(["%n0", "%n1", "%n0", "%c2", "%c3"])

    def loop(self, initial, types, body):
        """`body` takes the index and the carried values, and gives the next ones."""
        index, carried, results = self.name(), [self.name() for _ in initial], [self.name() for _ in initial]
        bound, pairs = self.bound(), [f"{a} = {b}" for a, b in zip(carried, initial, strict=True)]
        form = self.random.choice(["scf", "scf", "affine", "while"])
        if form == "while":
            counted = ", ".join(["index", *types])
            self.lines.append(
                f"{', '.join([self.name(), *results])} = scf.while ({', '.join([f'{index} = %c0', *pairs])}) : ({counted}) -> ({counted}) {{"
            )
            more = self.define(f"arith.cmpi ult, {index}, {bound} : index")
            arguments = ", ".join(
                f"{a}: {b}" for a, b in zip([index, *carried], ["index", *types], strict=True)
            )
            self.lines.append(
                f"scf.condition({more}) {', '.join([index, *carried])} : {counted}\n}} do {{\n^bb0({arguments}):"
            )
            following = body(index, *carried)
            self.lines.append(
                f"scf.yield {', '.join([self.define(f'arith.addi {index}, %c1 : index'), *following])} : {counted}\n}}"
            )
            return results
        header = (
            f"scf.for {index} = %c0 to {bound} step %c1"
            if form == "scf"
            else f"affine.for {index} = 0 to {bound}"
        )
        carrying = f"{', '.join(results)} = {header} iter_args({', '.join(pairs)}) -> ({', '.join(types)})"
        self.lines.append(f"{carrying if initial else header} {{")
        following = body(index, *carried)
        self.lines.append(f"{form}.yield {', '.join(following)} : {', '.join(types)}\n}}" if initial else "}")
        return results

    def choice(self, flag, types, then, otherwise):
        results = [self.name() for _ in types]
        self.lines.append(f"{', '.join(results)} = scf.if {flag} -> ({', '.join(types)}) {{")
        for side, end in ((then, "} else {"), (otherwise, "}")):
            self.lines.append(f"scf.yield {', '.join(side())} : {', '.join(types)}\n{end}")
        return results

    def call(self, result, body):
        """Call a new function. `body` takes its name, and gives what it returns."""
        name = f"@f{self.name()[1:]}"
        outer = self.lines, self.buffers, self.numbers
        self.lines, self.buffers, self.numbers = list(_PRELUDE), ["%in"], ["%n0", "%n1"]
        returned = body(name)
        end = f"return {returned} : {T}" if result else "return"
        self.functions.append(
            "\n".join([f"func.func private {name}({PARAMETERS}) -> ({result}) {{", *self.lines, end, "}"])
        )
        self.lines, self.buffers, self.numbers = outer
        return lambda buffer: f"func.call {name}(%f1, %f0, %n1, %n0, {buffer}) : ({_SIGNATURE}) -> ({result})"

    def temporary(self):
        buffers = [self.alloc() for _ in range(self.random.randint(1, 3))]
        self.block(buffers)
        self.free_all(buffers)

    def freed_through_a_view(self):
        buffer = self.alloc()
        erased = self.define(f"memref.cast {buffer} : {T} to memref<?xf32>")
        view = self.define(f"memref.cast {erased} : memref<?xf32> to {T}")
        self.block([view])
        self.free(view, others=[buffer])

    def branch(self):
        self.lines.append(f"scf.if {self.flags()[0]} {{")
        self.block()
        self.lines.append("} else {")
        self.block()
        self.lines.append("}")

    def switch(self):
        self.lines.append(f"scf.index_switch {self.random.choice(self.numbers)}\ncase 1 {{")
        self.block()
        self.lines.append("scf.yield\n}\ndefault {")
        self.block()
        self.lines.append("}")

    def plain_loop(self):
        self.loop([], [], lambda index: self.block(numbers=[index]) or [])

    def parallel_loop(self):
        index = self.name()
        self.lines.append(f"scf.forall ({index}) in ({self.bound()}) {{")
        self.block(numbers=[index])
        self.lines.append("}")

    def maybe_allocated(self):
        flag, opposite = self.flags()
        other = self.random.choice(self.buffers)
        buffer, owned = self.choice(
            flag, [T, "i1"], lambda: [self.alloc(), "%true"], lambda: [other, "%false"]
        )
        way = self.random.choice(["flag", "opposite", "owned", "address", "memory"])
        if way == "memory":
            cell = self.define("memref.alloca() : memref<2xi1>")
            self.lines.append(f"memref.store {owned}, {cell}[%c1] : memref<2xi1>")
        self.block([buffer])
        if way == "opposite":
            flag = self.define(f"arith.xori {opposite}, %true : i1")
        elif way == "address":
            a, b = (
                self.define(f"memref.extract_aligned_pointer_as_index {x} : {T} -> index")
                for x in (buffer, other)
            )
            flag = self.define(f"arith.cmpi ne, {a}, {b} : index")
        elif way == "memory":
            flag = self.define(f"memref.load {cell}[%c1] : memref<2xi1>")
        self.free(buffer, owned if way == "owned" else flag)

    def either_order(self):
        flag = self.flags()[0]
        a, b = self.choice(
            flag, [T, T], lambda: [self.alloc(), self.alloc()], lambda: [self.alloc(), self.alloc()][::-1]
        )
        self.block([a, b])
        self.free_all([self.define(f"arith.select {flag}, {x}, {y} : {T}") for x, y in ((a, b), (b, a))])

    def replaced_in_a_loop(self):
        def body(index, buffer, owned):
            def replace():
                self.free(buffer, owned)
                return [self.alloc(), "%true"]

            self.block([buffer], [index])
            self.numbers.append(index)
            following = (
                self.choice(self.flags()[0], [T, "i1"], replace, lambda: [buffer, owned])
                if sometimes
                else replace()
            )
            self.numbers.pop()
            return following

        sometimes = self.random.random() < 0.5
        initial = ["%in", "%false"] if self.random.random() < 0.5 else [self.alloc(), "%true"]
        buffer, owned = self.loop(initial, [T, "i1"], body)
        self.block([buffer])
        self.free(buffer, owned)

    def rotated_in_a_loop(self):
        buffers = [self.alloc() for _ in range(self.random.randint(2, 3))]
        results = self.loop(
            buffers, [T] * len(buffers), lambda i, *xs: self.block(xs, [i]) or [*xs[1:], xs[0]]
        )
        self.block(results)
        for buffer in reversed(buffers):
            self.free(buffer, others=results)

    def stored_in_a_memref(self):
        slots, kind = self.define(f"memref.alloca() : memref<2x{T}>"), f"memref<2x{T}>"

        def load(index):
            return self.define(f"memref.load {slots}[{index}] : {kind}")

        def renew(index):
            self.block([load("%c0")], [index])
            self.free(load("%c1"))
            self.lines.append(f"memref.store {self.alloc()}, {slots}[%c1] : {kind}")
            return []

        for index in ("%c0", "%c1"):
            self.lines.append(f"memref.store {self.alloc()}, {slots}[{index}] : {kind}")
        self.loop([], [], renew)
        self.free_all([load("%c0"), load("%c1")])

    def retained(self):
        old, new = self.alloc(), self.alloc()
        kept = self.define(f"arith.select {self.flags()[0]}, {old}, %in : {T}")
        owned = self.define(
            f"bufferization.dealloc ({new}, {old} : {T}, {T}) if (%true, %true) retain ({kept} : {T})"
        )
        self.block([kept])
        self.free(kept, owned, others=[old])

    def made_by_a_call(self):
        def body(_):
            result = self.alloc()
            self.block([result])
            return result

        call = self.call(T, body)
        buffers = [
            self.define(call(self.random.choice(self.buffers))) for _ in range(self.random.randint(1, 2))
        ]
        self.block(buffers)
        self.free_all(buffers)

    def freed_by_a_call(self):
        call = self.call("", lambda _: self.block() or self.free("%in"))
        self.lines.append(call(self.alloc()))

    def recursion(self):
        def body(name):
            buffer = self.alloc()
            self.lines.append(f"scf.if {self.define('arith.cmpi ugt, %n0, %c0 : index')} {{")
            fewer = self.define("arith.subi %n0, %c1 : index")
            self.lines.append(
                f"func.call {name}(%f1, %f0, {fewer}, %n1, {buffer}) : ({_SIGNATURE}) -> ()\n}}"
            )
            self.use("%in")
            self.free(buffer)

        call = self.call("", body)
        self.lines.append(call(self.random.choice(self.buffers)))


_STATEMENTS = (
    _Writer.temporary,
    _Writer.freed_through_a_view,
    _Writer.branch,
    _Writer.switch,
    _Writer.plain_loop,
    _Writer.parallel_loop,
    _Writer.maybe_allocated,
    _Writer.maybe_allocated,
    _Writer.either_order,
    _Writer.replaced_in_a_loop,
    _Writer.replaced_in_a_loop,
    _Writer.rotated_in_a_loop,
    _Writer.stored_in_a_memref,
    _Writer.retained,
    _Writer.made_by_a_call,
    _Writer.freed_by_a_call,
    _Writer.recursion,
)
