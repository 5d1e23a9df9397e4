# SPDX-License-Identifier: GPL-2.0
# Julia compiles its libraries anew for each type of number, so this runs much fresh code.
using LinearAlgebra, SparseArrays

for T in (Float16, ComplexF16, Complex{Float32}, Rational{Int128}), round in 1:30
    a = T.(rand(1:3, 6, 6)) + 9I
    b = T.(rand(1:3, 120, 120))
    det(a), inv(a), sparse(b) * sparse(b), b * b, sort(vec(real(b))), Dict(zip(b, 1:length(b)))
end
