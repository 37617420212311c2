"""The devices, each with the compiler that turns a kernel into its machine code."""
