"""Modules and functions, and the globals of ml_program."""

from mlirguard.ops.entries import Facts, Role, at, enter

enter("builtin", "module", Facts(Role.MODULE))
enter("builtin", "unrealized_conversion_cast", Facts(Role.REPACK))

enter("func", "func", Facts(Role.FUNCTION, ends_stack_buffers=True))
enter("func", "call", Facts(Role.CALL, symbol="callee"))
enter("func", "call_indirect", Facts(Role.CALL))
enter("func", "constant", Facts(Role.FUNCTION_REFERENCE, symbol="value"))
enter("func", "return", Facts(Role.RETURN))

enter("ml_program", "global", Facts(Role.VARIABLE))
enter("ml_program", "global_load global_load_const", Facts(Role.LOAD, symbol="global"))
enter("ml_program", "global_store", Facts(Role.STORE, reads=at(0), symbol="global"))
