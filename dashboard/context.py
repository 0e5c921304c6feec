"""What every page is given: the open database and the chosen sweep."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NoReturn

import streamlit as st
from streamlit.navigation.page import Page

from dashboard import address
from dashboard.launch import LaunchOptions
from evaluator.reporting.charts.frame import Palette
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, StoredSweep


@dataclass(frozen=True)
class PageContext:
    launch: LaunchOptions
    pages: Mapping[str, Page]
    database: Database
    sweep: StoredSweep
    setups: list[StoredSetup]

    @property
    def is_recorded(self) -> bool:
        return self.database.path != self.launch.database

    @cached_property
    def palette(self) -> Palette:
        return Palette.of([stored.setup for stored in self.setups])

    @cached_property
    def by_name(self) -> dict[str, StoredSetup]:
        return {stored.name: stored for stored in self.setups}

    @cached_property
    def names(self) -> dict[int, str]:
        return {stored.id: stored.name for stored in self.setups}

    def chosen_setup(self) -> StoredSetup:
        """The URL's setup, else the first."""
        return self.by_name[address.valid_value("setup", self.by_name) or self.setups[0].name]

    def open_sample(self, sample_id: str, setup: str) -> NoReturn:
        query = address.link_query(sample=sample_id, setup=setup, blind=None)
        st.switch_page(self.pages["sample"], query_params=query)
