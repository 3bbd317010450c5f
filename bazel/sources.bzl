"""Sources that come from a pinned package, fetched only for the targets that need them."""

def run(ctx, *command):
    """Runs a command in a repository rule, and fails with it.

    Args:
      ctx: The rule's context.
      *command: The program and its arguments.

    Returns:
      What it printed.
    """
    result = ctx.execute(command, timeout = 3600)
    if result.return_code != 0:
        fail(result.stdout + result.stderr)
    return result.stdout.strip()

def _package_sources(ctx):
    recipe = ctx.path(ctx.attr.requirements).dirname
    prefix = run(ctx, ctx.path(Label("//bazel:environment.sh")), recipe)
    ctx.symlink(prefix + "/source/" + ctx.attr.folder, "source")
    ctx.symlink(ctx.attr.build_file, "BUILD")

package_sources = repository_rule(
    implementation = _package_sources,
    doc = "A repository whose source/ is a folder that environment.sh has unpacked.",
    attrs = {
        "build_file": attr.label(mandatory = True),
        "folder": attr.string(doc = "Within the environment's source/."),
        "requirements": attr.label(doc = "The recipe's requirements.txt.", mandatory = True),
    },
    local = True,
)
