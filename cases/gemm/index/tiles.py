"""The twin of tiles.glsl. `row` and `column` are numpy arrays."""


def index(row, column, rows, columns):
    across = (columns + 7) // 8
    return (row // 4 * across + column // 8) * 32 + row % 4 * 8 + column % 8
