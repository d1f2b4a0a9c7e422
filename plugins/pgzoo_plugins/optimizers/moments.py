from torch import Tensor

# Neither Adam nor RMSprop usually comes near this. With shared moments they can pass it: a worker
# may divide another's gradient by a second moment that does not hold it yet.
LARGEST_STEP = 10.0


def average_square(average: Tensor, gradient: Tensor, decay: float) -> Tensor:
    # `lerp_` subtracts, and so can go below 0 if another worker writes between its two reads.
    return average.mul_(decay).addcmul_(gradient, gradient, value=1 - decay)
