"""What a run does differently for sessions and for news. No TensorFlow."""

from tfseq.config import Config
from tfseq.workflows.tasks.base import Task
from tfseq.workflows.tasks.news import NewsTask
from tfseq.workflows.tasks.sessions import SessionTask


def task_of(config: Config) -> Task:
    """The task of the config's model. Making one reads nothing."""
    return NewsTask(config) if config.model.reads_news else SessionTask(config)
