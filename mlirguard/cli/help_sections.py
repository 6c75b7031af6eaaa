"""Shows a command's many flags in sections."""

from __future__ import annotations

import click

_FEW = 12
_SECTIONS = {
    "What to check": "pipeline against dumps entry split_input_file static_only keep_going prove ignore",
    "Your compiler": "opt opt_arg load shared_lib",
    "Your pool": "pool allocator alloc_op free_op runtime_lib alloc_fn free_fn",
    "Inputs": "inputs seed shape range skip_inputs may_alias arg_strides",
    "Comparison": "expect reference rtol atol exact",
    "Reports": "format_ json junit sarif html markdown github verify_diagnostics artifacts timing verbose",
    "Limits": "jobs timeout max_file_bytes max_nesting max_tensor_bytes max_stack_bytes",
}


def format_options(command: click.Command, context: click.Context, formatter: click.HelpFormatter) -> None:
    """A flag of no section is the command's own, and comes first."""
    flags = [param for param in command.get_params(context) if isinstance(param, click.Option)]
    rows = {flag.name: row for flag in flags if (row := flag.get_help_record(context))}
    sections = _SECTIONS if len(rows) > _FEW else {}
    listed = {
        title: [rows.pop(name) for name in names.split() if name in rows] for title, names in sections.items()
    }
    for title, section in {"Options": list(rows.values()), **listed}.items():
        if section:
            with formatter.section(title):
                formatter.write_dl(section)
