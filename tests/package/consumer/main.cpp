#include "square.h"

#include <iostream>

int main() {
    const std::uint64_t square = encrypted_square(12);
    std::cout << "12^2 = " << square << '\n';
}
