! Keeps a step counter wherever Fortran can: steps RANK. Rank 2 is one step behind.
subroutine rest(this)
  use grids, only: grid_t
  implicit none
  class(grid_t) :: this
  integer :: ncycle, nother
  common /timing/ nother, ncycle
  print '(a)', 'ready'
  flush(6)
  do while (this%step > 0)
    call sleep(1000)
  end do
  ncycle = 0
end subroutine

program steps
  use grids
  implicit none
  interface
    subroutine rest(this)
      import :: grid_t
      class(grid_t) :: this
    end subroutine
  end interface
  character(8) :: word
  integer :: now, ncycle, nother
  common /timing/ nother, ncycle
  call get_command_argument(1, word)
  now = merge(41, 42, word == '2')
  istep = now
  converged = now == 42
  thread_step = now + 100
  ncycle = now + 200
  grid%step = now + 300
  grid%n = [7, now, 9]
  allocate(grid%field(0:2, -1:1), grid%coarse, levels(3))
  grid%field = 0
  grid%field(2, 0) = now * 0.5d0
  grid%coarse%step = now + 400
  levels(3)%step = now + 500
  call rest(grid)
  print *, now
end program
