! The modules of steps.f90, in a file of their own.
module control
  implicit none
  integer :: istep = 0
  logical :: converged = .false.
  integer :: thread_step = 0
  !$omp threadprivate(thread_step)
end module control

module grids
  use control
  implicit none
  type :: base_t
    integer :: step = 0
  end type
  type, extends(base_t) :: grid_t
    integer :: n(3) = 0
    real(8), allocatable :: field(:,:)
    type(base_t), pointer :: coarse => null()
  end type
  type(grid_t) :: grid
  type(base_t), allocatable :: levels(:)
  integer, allocatable :: unused(:)
end module grids
