"""Printing results as Markdown tables."""


def print_table(header, rows):
    print_header(*header)
    for row in rows:
        print_row(*row)
    print(flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
