"""One mechanism a file.

The modules exported here can fill a slot: each takes the channel count first and keeps its
input's shape. They are the only classes that a checkpoint may name without being trusted.
"""

from nadirlab.models.blocks.cbam import CBAM
from nadirlab.models.blocks.coordinate import CoordinateAttention
from nadirlab.models.blocks.eca import ECA
from nadirlab.models.blocks.kan import KANConv
from nadirlab.models.blocks.mlca import MLCA
from nadirlab.models.blocks.rfa import RFAConv
from nadirlab.models.blocks.se import SE
from nadirlab.models.blocks.swin import SwinPair

__all__ = ["CBAM", "ECA", "MLCA", "SE", "CoordinateAttention", "KANConv", "RFAConv", "SwinPair"]
