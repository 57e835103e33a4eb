#pragma once

#include <cstdint>

/// Encrypts, squares and decrypts a number below 16.
std::uint64_t encrypted_square(std::uint64_t number);
