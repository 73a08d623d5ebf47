"""What the signatures and their callers agree on. The client installs on its own, so it holds the definitions."""

from tfseq.client.inputs import DEFAULT_K as DEFAULT_K
from tfseq.client.inputs import MAX_K as MAX_K
from tfseq.client.inputs import SEPARATOR as SEPARATOR
