program pi
    integer :: i
    double precision :: total = 0
    !$omp parallel do reduction(+:total)
    do i = 1, 100000
        total = total + 4 / (1 + ((i - 0.5d0) / 100000)**2)
    end do
    print '(f8.6)', total / 100000
end program
