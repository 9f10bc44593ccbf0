"""The twin of toeplitz.glsl."""


def index(row, column, rows, columns):
    return rows - 1 - row + column
