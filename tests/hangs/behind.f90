! Rank 2 stops in step 41 while the others go on to 42. Compile it after steps_modules.f90.
program behind
  use mpi
  use grids
  implicit none
  integer :: rank, ierr, late, ncycle
  common /timing/ ncycle
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  do istep = 1, 100
    ncycle = 2 * istep
    grid%n = rank
    if (rank == 2 .and. istep == 41) then
      print '(a)', 'ready'
      flush(6)
      call sleep(100000)
    end if
    converged = istep > 40
    if (istep == 42) then
      late = 5
      call MPI_Bcast(late, 1, MPI_INTEGER, 2, MPI_COMM_WORLD, ierr)
    end if
  end do
  call MPI_Finalize(ierr)
end program
