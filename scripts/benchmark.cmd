@echo off
rem Times Scorelens beside its peers. Name benchmarks to run only those.
setlocal
cd /d "%~dp0.."
where /q py && (set "python=py -3") || (set "python=python")
%python% scripts\environment.py peers -m tests.benchmarks %*
