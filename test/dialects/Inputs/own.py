import mlirguard

mlirguard.describe("my.func", kind="function")
mlirguard.describe("my.return", kind="return")


@mlirguard.evaluates("my.add")
def add(op, a, b, out):
    out[...] = a + b
