"""The names by which the tables find what the parts measured."""

POINTMILL = "pointmill"
MMA = "pointmill, mma.sync"
EMPTY_CACHE = "pointmill, empty cache"
PROCESSES = "independent processes"

ONE_CLOUD = "1 cloud"
MANY_CLOUDS = "256 clouds"
FEW_CLOUDS = "32 clouds"
RAGGED = "ragged"
ROOMS = "rooms"
HALL = "hall"
