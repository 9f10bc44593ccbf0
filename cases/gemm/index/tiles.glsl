// Tiles of 4 x 8 elements, row-major inside and out.
uint index(uint row, uint column, uint rows, uint columns) {
    const uint across = (columns + 7) / 8;
    return (row / 4 * across + column / 8) * 32 + row % 4 * 8 + column % 8;
}
