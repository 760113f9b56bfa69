@echo off
rem Builds dist\scorelens and its archive; with --single-file, one executable instead.
setlocal
cd /d "%~dp0.."
where /q py && (set "python=py -3") || (set "python=python")
%python% scripts\environment.py dev -m scripts.package %*
