// Gives glibc the fixed-width integers of macOS, where int64_t is not the type of ssize_t, nor
// uint64_t that of size_t. Code that mixes them then fails to compile on Linux too.
#define _BITS_STDINT_INTN_H
#define _BITS_STDINT_UINTN_H
typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
