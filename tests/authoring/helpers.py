import textwrap

SIZES = 'cases=lambda rng: [{"n": 4}, {"n": rng.randint(5, 99)}]'


def answer(body, name="f", parameters="n"):
    """An answer's cell. Its body starts on its fourth line."""
    lines = textwrap.indent(f"# BEGIN ANSWER\n{body}\n# END ANSWER", "    ")
    return f'# %% exercise="{name}"\ndef {name}({parameters}):\n{lines}\n\n'


def value(text, name="f"):
    lines = f"# BEGIN ANSWER\n# BLANK: {name} = ...\n{name} = {text}\n# END ANSWER"
    return f'# %% exercise="{name}"\n{lines}\n\n'


def cell(code):
    return f"# %%\n{code}\n\n"


def exercise(fields=SIZES, name="f"):
    return f'{name.upper()} = Exercise(id="{name}", {fields})\n'
